function [D, bits] = tcnum_matmul(A, B, varargin)
% TCNUM_MATMUL  A * B + C, bit for bit as a GPU computes it.
%
%   D = tcnum_matmul(A, B, 'gpu', 'H100', 'in_format', 'f16')
%   D = tcnum_matmul(A, B, C, NAME, VALUE, ...)
%
%   A and B are rounded to the unit's formats. Their pages are a batch, and an array with one page serves every
%   page. D is double, which holds every result exactly.
%
%   The names are the options of the command "tcnum matmul", with underscores:
%     for the unit       gpu, in_format, acc_format, instruction, sparse, set; or baseline, or model for a file
%     for the schedule   promote_every, split_k_size, alpha, beta, out_format, multiword, seed and the others
%     for the execution  threads, backend
%     more operands      a_scale, b_scale, bias, and a_index, whose columns count from 0
%
%   Under 'multiword', 'cublas-fp64', BITS is the count of mantissa bits that was given or chosen, or -1 if there
%   is none. Otherwise it is 0.
%
%   With stochastic rounding, only a seed makes a result repeat.
%
%   See also TCNUM_EXACT, TCNUM_ROUND, TCNUM_CATALOG.
  narginchk(2, Inf);
  [options, model, operands] = product_arguments(varargin);
  [D, bits] = tcnum_mex('matmul', options, model, A, B, operands{:});
end
