description: The main methods and the controls on the embedded digits, a development set. It needs no download.
data: digits
repeats: 20
methods:
  - {method: [nmf, gnmf, ndmf, dsnmf-l1, dsnmf, controls], rank: [9, 16, 25, 36]}
  - {method: [kl-nmf, nedmf, dnmf, drnmf, deep-drnmf]}
