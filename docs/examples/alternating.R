# Alternating least squares, cut off at 0. X is features x samples, and W %*% H approximates it.
alternating <- function(X, rank, options) {
  steps <- if (is.null(options$steps)) 30 else options$steps
  ridge <- diag(1e-6, rank)
  W <- matrix(runif(nrow(X) * rank), nrow(X))
  for (step in seq_len(steps)) {
    H <- pmax(solve(crossprod(W) + ridge, crossprod(W, X)), 0)
    W <- pmax(t(solve(tcrossprod(H) + ridge, tcrossprod(H, X))), 0)
  }
  list(W = W, H = H)
}
