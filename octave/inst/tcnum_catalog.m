function rows = tcnum_catalog(gpu)
% TCNUM_CATALOG  The matrix instructions of one GPU, or of all, as an array of structures.
%
%   rows = tcnum_catalog('H100');
%   unique({rows.a_format})
%
%   The fields are architecture, gpus, name, a_format, b_format, acc_format, scale_format, sparsity, evidence, and
%   the instruction's m, n and k. A row's name can be given to tcnum_matmul as its instruction.
%
%   See also TCNUM_MATMUL.
  if nargin < 1
    gpu = '';
  end
  rows = tcnum_mex('catalog', gpu);
end
