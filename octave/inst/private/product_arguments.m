function [options, model, operands] = product_arguments(given)
% Sorts what follows A and B into options, a model file, and the other operands in the order of tcnum_mex.
  names = {'c', 'a_index', 'a_scale', 'b_scale', 'bias'};
  operands = repmat({{}}, size(names));
  model = '';
  if ~isempty(given) && ~ischar(given{1})
    given = [{'c'}, given];
  end
  is_option = true(size(given));
  for n = 1:2:numel(given) - 1
    place = strcmp(given{n}, names);
    if any(place)
      operands{place} = given{n + 1};
    elseif strcmp(given{n}, 'model')
      model = given{n + 1};
    else
      continue
    end
    is_option(n:n + 1) = false;
  end
  options = option_text(given(is_option));
end
