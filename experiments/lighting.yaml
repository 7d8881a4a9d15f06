description: NEDMF_SR, DRNMF_SLC and the comparators on easy faces (ORL) and under hard lighting (Yale B).
data: [orl, {data: yaleb, rank: 64}]
repeats: 20
methods:
  - {method: [nmf, l21-nmf, cf, semi-nmf, deep-semi-nmf, kl-nmf, dnmf, nedmf, dsnmf, ndmf]}
  - {method: ndmf, encoder: regression}
  - {method: drnmf, rank: [null]}
  - deep-drnmf
  - controls
