description: A noise square over a growing share of each query, over 5 splits. Training images are clean.
data: [orl, yaleb]
repeats: 5
occlude: [0, 0.1, 0.2, 0.3, 0.4, 0.5]
methods:
  - {method: [nmf, nedmf, drnmf, deep-drnmf, raw, pca, lda, ridge]}
  - {method: [nedmf, drnmf, raw, ridge], blocks: 4x4}
