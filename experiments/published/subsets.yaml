- title: Clustering of random subsets of classes
  source: Cai, He, Han and Huang, IEEE TPAMI 33, 2011
  differences:
    - His subsets are not known, and a mean over 20 of them moves by several points.
    - Our COIL-20 is resized from the original images, not Cai's file. Our nmf runs the fast solver.
  where: {task: cluster}
  decimals: 1
  figures:
    - {name: "NMF, 4 classes of COIL-20, accuracy", value: 81.0, where: {title: coil20, classes: 4, rank: 4, method: nmf, metric: accuracy}}
    - {name: "NMF, 4 classes of COIL-20, NMI", value: 71.8, where: {title: coil20, classes: 4, rank: 4, method: nmf, metric: nmi}}
    - {name: "GNMF, 4 classes of COIL-20, accuracy", value: 93.5, where: {title: coil20, classes: 4, rank: 4, method: gnmf, metric: accuracy}}
    - {name: "GNMF, 4 classes of COIL-20, NMI", value: 90.9, where: {title: coil20, classes: 4, rank: 4, method: gnmf, metric: nmi}}
    - {name: "NMF, 10 classes of COIL-20, accuracy", value: 69.4, where: {title: coil20, classes: 10, rank: 10, method: nmf, metric: accuracy}}
    - {name: "NMF, 10 classes of COIL-20, NMI", value: 73.9, where: {title: coil20, classes: 10, rank: 10, method: nmf, metric: nmi}}
    - {name: "GNMF, 10 classes of COIL-20, accuracy", value: 84.4, where: {title: coil20, classes: 10, rank: 10, method: gnmf, metric: accuracy}}
    - {name: "GNMF, 10 classes of COIL-20, NMI", value: 89.2, where: {title: coil20, classes: 10, rank: 10, method: gnmf, metric: nmi}}
    - {name: "NMF, all of COIL-20, accuracy", value: 60.5, where: {title: coil20, classes: 20, rank: 20, method: nmf, metric: accuracy}}
    - {name: "NMF, all of COIL-20, NMI", value: 72.5, where: {title: coil20, classes: 20, rank: 20, method: nmf, metric: nmi}}
    - {name: "GNMF, all of COIL-20, accuracy", value: 75.3, where: {title: coil20, classes: 20, rank: 20, method: gnmf, metric: accuracy}}
    - {name: "GNMF, all of COIL-20, NMI", value: 87.5, where: {title: coil20, classes: 20, rank: 20, method: gnmf, metric: nmi}}
    - {name: "NMF, all of PIE, accuracy", value: 66.2, where: {title: pie, classes: 68, rank: 68, method: nmf, metric: accuracy}}
    - {name: "NMF, all of PIE, NMI", value: 85.8, where: {title: pie, classes: 68, rank: 68, method: nmf, metric: nmi}}
    - {name: "GNMF, all of PIE, accuracy", value: 75.4, where: {title: pie, classes: 68, rank: 68, method: gnmf, metric: accuracy}}
    - {name: "GNMF, all of PIE, NMI", value: 88.6, where: {title: pie, classes: 68, rank: 68, method: gnmf, metric: nmi}}
