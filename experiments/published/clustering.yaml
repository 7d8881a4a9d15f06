- title: Clustering, NMI
  source: The comments in Deng Cai's example script for GNMF
  differences:
    - We give a mean over seeds. Our COIL-20 is resized from the original images, not Cai's file.
    - Our nmf runs the fast solver, and gnmf runs Cai's settings.
  where: {task: cluster, metric: nmi}
  figures:
    - {name: k-means on COIL-20, value: 73.86, where: {title: coil20, method: raw}}
    - {name: NMF on COIL-20, value: 74.36, where: {title: coil20, method: nmf, rank: 20}}
    - {name: GNMF on COIL-20, value: 87.60, where: {title: coil20, method: gnmf, rank: 20}}
    - {name: k-means on PIE, value: 53.77, where: {title: pie, method: raw}}
    - {name: NMF on PIE, value: 69.82, where: {title: pie, method: nmf, rank: 68}}
    - {name: GNMF on PIE, value: 88.07, where: {title: pie, method: gnmf, rank: 68}}
