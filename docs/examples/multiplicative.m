function [W, H] = multiplicative(X, rank, options)
% Lee and Seung's rule. X is features x samples, and W * H approximates it.
steps = 100;
if isfield(options, 'steps')
    steps = options.steps;
end
W = rand(size(X, 1), rank);
H = rand(rank, size(X, 2));
for step = 1:steps
    H = H .* (W' * X) ./ ((W' * W) * H + eps);
    W = W .* (X * H') ./ (W * (H * H') + eps);
end
end
