description: Every method and control tuned by cross-validation inside each training split.
data: [orl, coil20, {data: yaleb, rank: 64}]
repeats: 20
tune: true
methods:
  - {method: [nmf, gnmf, ndmf, dsnmf, controls]}
  - {method: drnmf, rank: [null]}
