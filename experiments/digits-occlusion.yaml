description: A noise square over each query of the embedded digits. It needs no download.
data: digits
repeats: 20
occlude: [0, 0.1, 0.25, 0.4]
methods:
  - {method: [nmf, dsnmf], rank: 16}
  - {method: [drnmf, controls]}
  - {method: [drnmf, ridge], blocks: 2x2}
