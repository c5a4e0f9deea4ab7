function text = option_text(pairs)
% Names and values, as the options of the C interface.
  if mod(numel(pairs), 2) ~= 0 || ~iscellstr(pairs(1:2:end))
    error('tcnum:invalid', 'options come in pairs, each a name in single quotes and its value');
  end
  text = '';
  for n = 1:2:numel(pairs)
    value = pairs{n + 1};
    if islogical(value) && isscalar(value)
      value = mat2str(value);
    elseif isinteger(value) && isscalar(value)
      value = num2str(value);
    elseif isfloat(value) && isreal(value) && isscalar(value)
      value = sprintf('%.17g', value);
    elseif ~ischar(value) || ~isrow(value)
      error('tcnum:invalid', 'the value of %s must be text or one real number', pairs{n});
    end
    % Names of GPUs and instructions are read in any spacing.
    text = [text, '--', pairs{n}, ' ', strrep(value, ' ', ''), ' '];
  end
end
