% The installed package. scripts/test-octave.sh runs these, from the checkout.

%!shared a, b
%! pkg load tcnum
%! a = 2^-12 * ones(1, 4);
%! b = 2^-13 * ones(4, 1);

%!assert (tcnum_matmul(a, b, 1, 'gpu', 'A100', 'in_format', 'f16'), 1)
%!assert (tcnum_matmul(a, b, 1, 'gpu', 'H100', 'in_format', 'f16'), 1 + 2^-23)
%!assert (tcnum_matmul(a, b, 1, 'gpu', 'A100', 'in_format', 'f16', 'set', 'alignment_bits=25'), 1 + 2^-23)
%!assert (tcnum_matmul(single(a), b, 1, 'gpu', 'RTX 4090', 'in_format', 'f16', 'out_format', 'bf16'), 1)
%!assert (tcnum_matmul(a(1:3), b(1:3), 1, 'model', 'data/models/h100-nearest.json'), 1 + 2^-23)
%!assert (tcnum_matmul([1 2; 3 4], [5; 6], 'gpu', 'H100', 'in_format', 'e4m3', 'alpha', 0.5, 'bias', [1; 2]), [9.5; 21.5])
%!assert (tcnum_matmul(int8([100 100]), int8([100; -1]), 'gpu', 'H100', 'in_format', 's8'), 9900)
%!assert (tcnum_matmul(cat(3, [1 2], [3 4]), [1; 10], 'baseline', 'fma', 'in_format', 'f32'), cat(3, 21, 43))
%!assert (tcnum_matmul(zeros(2, 0), zeros(0, 3), 'gpu', 'H100', 'in_format', 'f16'), zeros(2, 3))
%!assert (tcnum_matmul([2^30, ones(1, 40), -2^30], ones(42, 1), 'baseline', 'exact', 'in_format', 'f32'), 40)

%!test
%! % The command reads Octave's own files, and must give the same bits.
%! randn('state', 1);
%! x = randn(7, 300);
%! y = randn(300, 5);
%! file = [tempname(), '.mat'];
%! save('-v6', file, 'x', 'y');
%! [status, text] = system(sprintf('tcnum matmul %s:x %s:y --gpu H100 --in bf16 --split-k-size 128 --out f64 2>/dev/null', file, file));
%! delete(file);
%! assert (status, 0);
%! assert (tcnum_matmul(x, y, 'gpu', 'H100', 'in_format', 'bf16', 'split_k_size', 128), str2num(text));

%!test
%! [d, bits] = tcnum_matmul([1, 2^-9], [2^-9; 1], 'gpu', 'H100', 'multiword', 'cublas-fp64');
%! assert ([d, bits], [2^-8, 63]);
%! [d, bits] = tcnum_matmul([1, 2^-9], [2^-9; 1], 'gpu', 'H100', 'multiword', 'cublas-fp64', 'mantissa_bits', 7);
%! assert ([d, bits], [0, 7]);

%!assert (tcnum_exact([2^100, 1, -2^100], [1; 1; 1], 0.5), 1.5)
%!assert (tcnum_exact([1, 2^-11, 2^-80], [1; 1; 1], 'out_format', 'f16'), 1 + 2^-10)
%!assert (tcnum_exact(0.1, 1, 'gpu', 'H100', 'in_format', 'f16'), 0.1)

%!assert (tcnum_round([0.1, 7e4; -Inf, NaN], 'f16'), [0.0999755859375, Inf; -Inf, NaN])
%!assert (tcnum_round(single(500), 'e4m3', 'overflow', 'saturate'), 448)
%!assert (tcnum_round([0.4, 0.6, -0.6] * 2^-14, 'f16', 'subnormals', false), [0, 1, -1] * 2^-14)
%!assert (tcnum_round((1 + 2^-11) * ones(1, 99), 'bf16', 'rounding', 'stochastic', 'random_bits', 2), ones(1, 99))
%!assert (struct2cell(tcnum_limits('f16'))', {11, -14, 15, 2^-10, 2^-11, 65504, 2^-14, 2^-24})
%!assert (tcnum_round(1.001 * ones(2, 1, 2, 2), 'bf16', 'rounding', 'ru'), (1 + 2^-7) * ones(2, 1, 2, 2))
%!test
%! rounded = @(seed) tcnum_round(1.0625 * ones(1, 64), 'e4m3', 'rounding', 'stochastic', 'seed', seed);
%! assert (unique(rounded(1)), [1, 1.125]);
%! assert (rounded(1), rounded(uint64(1)));
%! assert (~isequal(rounded(1), rounded(2)));

%!test
%! rows = tcnum_catalog('H100');
%! row = rows(strcmp({rows.name}, 'mma.m16n8k16.f32.f16.f16.f32'));
%! assert ({row.architecture, row.a_format, row.acc_format, row.evidence, row.k}, {'Hopper', 'f16', 'f32', 'measured', 16});
%! assert (tcnum_matmul(a, b, 1, 'gpu', 'H100', 'instruction', row.name), 1 + 2^-23);
%! assert (numel(tcnum_catalog()) > numel(rows));

%!warning <promote_every has no effect> tcnum_matmul(a, b, 'gpu', 'H100', 'in_format', 'f16', 'promote_every', 64);
%!warning <no result from a GPU> warning('on', 'tcnum:evidence'); tcnum_matmul(a, b, 'gpu', 'H100', 'multiword', 'bf16x9');
%!error <in_format> tcnum_matmul(a, b, 'gpu', 'H100')
%!error <unknown option '--colour'> tcnum_matmul(a, b, 'gpu', 'H100', 'in_format', 'f16', 'colour', 'red')
%!error <columns must equal> tcnum_matmul(a, a, 'gpu', 'H100', 'in_format', 'f16')
%!error <B must be a full array of real numbers> tcnum_matmul(a, 1i * b, 'gpu', 'H100', 'in_format', 'f16')
%!error <A must be a full array> tcnum_matmul(sparse(a), b, 'gpu', 'H100', 'in_format', 'f16')
%!error <in pairs> tcnum_matmul(a, b, 'gpu')
%!error <one real number> tcnum_matmul(a, b, 'gpu', 'H100', 'alpha', [1 2])
%!error <unknown format> tcnum_round(1, 'f17')
