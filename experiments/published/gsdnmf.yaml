- title: GSDNMF on COIL-20
  source: CAAI Transactions on Intelligent Systems 14, 2019, p. 1222, Tables 2 and 3, read from OCR text
  differences:
    - The paper states no parameter values and no k for its k-NN; we use k = 1 and our defaults.
    - Its graph, and NDMF's equations, were not available, so those are our reconstructions.
    - We pass gallery and queries through the same encoder. The paper may have compared fitted codes with projected queries.
    - Its resizing filter and its random splits are not known.
  where: &half {data: coil20, title: coil20, kind: random, train: 0.5}
  runs: &solvers
    paper's solver: {solver: mu, tol: 0}
    fast solver: {}
  ranks: [9, 16, 25, 36]
  by_method:
    nmf: [90.45, 95.05, 98.19, 98.44]
    gnmf: [91.97, 96.62, 98.76, 98.65]
    ndmf: [91.03, 95.26, 97.93, 98.37]
    dsnmf-l1: [90.56, 95.35, 98.97, 98.91]
    dsnmf: [92.05, 97.11, 99.23, 99.34]
- title: GSDNMF on AR
  source: CAAI Transactions on Intelligent Systems 14, 2019, p. 1222, Tables 2 and 3, read from OCR text
  differences:
    - The paper's AR has 120 people. The common crop of 100 people is much harder for plain NMF, and does not compare.
    - The differences listed for COIL-20 hold here too.
  where: {<<: *half, data: ar, title: ar}
  runs: *solvers
  ranks: [25, 36, 49, 64]
  by_method:
    nmf: [74.66, 77.57, 78.29, 90.62]
    gnmf: [77.92, 80.48, 80.92, 93.05]
    ndmf: [74.01, 76.74, 77.84, 90.47]
    dsnmf-l1: [85.31, 85.96, 88.42, 94.92]
    dsnmf: [85.83, 86.49, 88.79, 94.91]
