description: The GSDNMF paper's tables again, over the same 20 splits, with the default fast solver.
data:
  - {data: [orl, coil20], rank: [9, 16, 25, 36]}
  - {data: ar, rank: [25, 36, 49, 64]}
repeats: 20
methods: [nmf, gnmf, ndmf, dsnmf-l1, dsnmf, controls]
published: published/gsdnmf.yaml
