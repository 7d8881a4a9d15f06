- title: Actions
  source: Chaaraoui et al. 2014 (Weizmann); Ryoo 2011, and Raptis and Sigal 2013 (UT-Interaction), both read second-hand
  differences:
    - These are other methods. The PTL-LTM paper's own figures were not available.
    - Our descriptors and video defaults were chosen on these two sets, so our figures are development figures.
  where: {kind: groups, train: none}
  figures:
    - {name: "Weizmann, against deep-dmnmf", value: 100, where: {title: weizmann (masks), method: deep-dmnmf}}
    - {name: "UT set 1, Ryoo, against deep-dmnmf", value: 85, where: &ut {title: ut-interaction (set 1), method: deep-dmnmf}}
    - {name: "UT set 1, Raptis and Sigal, against deep-dmnmf", value: 93.3, where: *ut}
    - {name: "UT set 1, Raptis and Sigal, against ptl-ltm", value: 93.3, where: {<<: *ut, method: ptl-ltm}}
