function Y = tcnum_round(X, format, varargin)
% TCNUM_ROUND  Rounds each element to a number format.
%
%   Y = tcnum_round(X, 'bf16')
%   Y = tcnum_round(X, 'e4m3', 'rounding', 'stochastic', 'seed', 7, 'overflow', 'saturate')
%   Y = tcnum_round(X, 'f16', 'rounding', 'stochastic', 'random_bits', 4, 'subnormals', false)
%
%   The format is a name such as f16, tf32 or e5m2, or a layout such as e6m9. Y is double. The rounding is rne
%   (the default), rna, rz, ru, rd, odd or stochastic. The rule for overflow is ieee, infinity, saturate or wrap.
%   The same seed gives the same result. Without one, each call draws new numbers.
%
%   A stochastic rounding draws random_bits bits, from 1 to 64, and rounds the dropped fraction to as many under
%   fraction_rounding: rne (the default), rna or rz. If subnormals is false, a value below the least normal number
%   rounds to that number or to zero, as in CPFloat.
%
%   See also TCNUM_LIMITS, TCNUM_MATMUL.
  narginchk(2, Inf);
  Y = tcnum_mex('round', option_text(varargin), format, X);
end
