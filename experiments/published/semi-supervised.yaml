- title: A tenth of the labels on PIE, against published figures with none
  source: Cai, He, Han and Huang, IEEE TPAMI 33, 2011
  differences:
    - We could not get the tables of Liu et al. (2012) for constrained NMF. These figures are the bar that labels should clear.
    - They are taken over all samples, and ours over those that have no label.
  where: {task: cluster, title: pie, labelled: 0.1}
  decimals: 1
  figures:
    - {name: "NMF's accuracy, against constrained-nmf", value: 66.2, where: {method: constrained-nmf, rank: 68}}
    - {name: "NMF's NMI, against constrained-nmf", value: 85.8, where: {method: constrained-nmf, rank: 68, metric: nmi}}
    - {name: "GNMF's accuracy, against label-spreading", value: 75.4, where: {method: label-spreading}}
    - {name: "GNMF's NMI, against label-spreading", value: 88.6, where: {method: label-spreading, metric: nmi}}
