% Calls the function in NMF_FILE on given.mat in NMF_FOLDER, and writes W and H there, or else the error.
folder = getenv('NMF_FOLDER');
try
    [place, name] = fileparts(getenv('NMF_FILE'));
    cd(place);
    given = load(fullfile(folder, 'given.mat'));
    rng(given.options.seed);
    [factors.W, factors.H] = feval(name, given.X, given.k, given.options);
    for key = 'WH'
        value = full(factors.(key));
        if ~(isnumeric(value) || islogical(value)) || ~isreal(value) || ~ismatrix(value)
            error('%s is not a matrix of real numbers', key);
        end
        file = fopen(fullfile(folder, key), 'w');
        fwrite(file, [size(value)'; double(value(:))], 'double');
        fclose(file);
    end
catch problem
    file = fopen(fullfile(folder, 'error'), 'w');
    fprintf(file, '%s', problem.message);
    if ~isempty(problem.stack) && ~strcmp(problem.stack(1).name, 'nmfcli_driver') && problem.stack(1).line > 0
        fprintf(file, ' (%s, line %d)', problem.stack(1).name, problem.stack(1).line);
    end
    fclose(file);
end
