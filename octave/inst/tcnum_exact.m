function D = tcnum_exact(A, B, varargin)
% TCNUM_EXACT  A * B + C with a single rounding, to nearest even.
%
%   D = tcnum_exact(A, B)
%   D = tcnum_exact(A, B, C, NAME, VALUE, ...)
%
%   It takes the arguments of tcnum_matmul, and uses the operands as they are given. The result is rounded to
%   out_format, which is f64 by default. A unit is needed only for sparse or block-scaled operands.
%
%   See also TCNUM_MATMUL.
  narginchk(2, Inf);
  [options, model, operands] = product_arguments(varargin);
  if isempty(model) && isempty(regexp(options, '--(gpu|chip|baseline) ', 'once'))
    options = ['--baseline fma --in_format f64 ', options];
  end
  D = tcnum_mex('exact', ['--out_format f64 ', options], model, A, B, operands{:});
end
