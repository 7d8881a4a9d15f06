# Published figures, in percent. A measured row stands beside one only if it matches `where` and the figure's own
# `where`, and departs from its method's defaults by exactly the settings of one of the `runs`.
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
- title: Clustering, NMI
  source: The comments in Deng Cai's example script for GNMF
  differences:
    - We give a mean over seeds. Our COIL-20 is resized from the original images, not Cai's file.
    - Our nmf runs the fast solver, and gnmf runs Cai's settings.
  where: {task: cluster, metric: nmi}
  runs:
    measured: {}
  figures:
    - {name: k-means on COIL-20, value: 73.86, where: {title: coil20, method: raw}}
    - {name: NMF on COIL-20, value: 74.36, where: {title: coil20, method: nmf, rank: 20}}
    - {name: GNMF on COIL-20, value: 87.60, where: {title: coil20, method: gnmf, rank: 20}, set: &cai {lam: 100, solver: mu, max_iter: 100, tol: 0}}
    - {name: k-means on PIE, value: 53.77, where: {title: pie, method: raw}}
    - {name: NMF on PIE, value: 69.82, where: {title: pie, method: nmf, rank: 68}}
    - {name: GNMF on PIE, value: 88.07, where: {title: pie, method: gnmf, rank: 68}, set: *cai}
- title: 1-NN on Yale's pixels
  source: Cai, He, Zhou, Han and Bao, IJCAI 2007
  differences:
    - We know of none; these are the authors' own stored splits. They print one decimal.
  where: {title: yale, method: raw, kind: stored, train: none}
  decimals: 1
  runs:
    measured: {}
  figures:
    - {name: 2 training images a person, value: 43.4, where: {split: 2Train}}
    - {name: 5 training images a person, value: 56.2, where: {split: 5Train}}
- title: AR's disguises
  source: Yang, Zhang, Yang and Zhang, IEEE Transactions on Image Processing, 2013
  differences:
    - These are other methods (SRC and RRC), on 100 people at 83 × 60; our experiment uses 42 × 30.
  where: {data: ar, method: drnmf, kind: named, train: none}
  runs:
    drnmf in 4 × 2 blocks: {blocks: 4x2}
  figures:
    - {name: "SRC, sunglasses", value: 87.0, where: {split: sunglasses}}
    - {name: "SRC, scarf", value: 59.5, where: {split: scarf}}
    - {name: "RRC, sunglasses", value: 100, where: {split: sunglasses}}
    - {name: "RRC, scarf", value: 97.5, where: {split: scarf}}
- title: Actions
  source: Chaaraoui et al. 2014 (Weizmann); Ryoo 2011, and Raptis and Sigal 2013 (UT-Interaction), both read second-hand
  differences:
    - These are other methods. The PTL-LTM paper's own figures were not available.
    - Our descriptors and video defaults were chosen on these two sets, so our figures are development figures.
  where: {kind: groups, train: none}
  runs:
    measured: {}
  figures:
    - {name: "Weizmann, against deep-dmnmf", value: 100, where: {title: weizmann (masks), method: deep-dmnmf, rank: 36}}
    - {name: "UT set 1, Ryoo, against deep-dmnmf", value: 85, where: &ut {title: ut-interaction (set 1), method: deep-dmnmf, rank: 36}}
    - {name: "UT set 1, Raptis and Sigal, against deep-dmnmf", value: 93.3, where: *ut}
    - {name: "UT set 1, Raptis and Sigal, against ptl-ltm", value: 93.3, where: {<<: *ut, method: ptl-ltm}}
