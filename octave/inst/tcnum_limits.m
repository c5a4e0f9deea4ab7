function limits = tcnum_limits(format)
% TCNUM_LIMITS  The precision and range of a floating-point format.
%
%   limits = tcnum_limits('bf16')
%
%   The result is a struct with the fields precision, min_exponent, max_exponent, eps, unit_roundoff, max,
%   smallest_normal and smallest_subnormal.
%
%   See also TCNUM_ROUND.
  narginchk(1, 1);
  limits = tcnum_mex('limits', format);
end
