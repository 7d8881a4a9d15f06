description: >
  The GSDNMF paper's tables with its protocol and solver: 20 random halves, 300 multiplicative iterations, pinv codes
  and 1-NN. The parameters are our defaults, since the paper's were not available.
data:
  - {data: [orl, coil20], rank: [9, 16, 25, 36]}
  - {data: ar, rank: [25, 36, 49, 64]}
repeats: 20
solver: mu
tol: 0
set: {gnmf.mu_steps: 300}
methods: [nmf, gnmf, ndmf, dsnmf-l1, dsnmf, controls]
published: published/gsdnmf.yaml
