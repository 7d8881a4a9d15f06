description: The encoders of one plain NMF fit at rank 100, on clean and occluded queries.
data: yaleb
repeats: 20
occlude: [0, 0.3]
methods:
  - {method: nmf, rank: 100, encoder: [pinv, nnls, robust]}
  - controls
