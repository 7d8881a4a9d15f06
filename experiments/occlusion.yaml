description: A noise square over a growing share of each query. Training images are clean.
data: [orl, yaleb]
repeats: 20
occlude: [0, 0.15, 0.3, 0.5]
methods:
  - {method: [nmf, nedmf, drnmf, deep-drnmf, controls]}
  - {method: [drnmf, raw, ridge], blocks: 4x4}
