# From the studio portraits to another camera. The sets are made as full.yaml says.
datasets:
  spliced: {paths: morphs, tools: [spliced]}
  grid: {paths: other-tool/grid, test_only: true}
systems: [fourier, "lbp:all", shipped]
output: faceward-mad-camera
