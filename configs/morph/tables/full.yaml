# Every system on morphs that are made here:
#   faceward morph $FACEWARD_DATA/photos -o morphs
#   python benchmarks/morph_sets.py $FACEWARD_DATA other-tool
#   faceward mad evaluate morph/tables/full
datasets:
  spliced: {paths: morphs, tools: [spliced]}
  deep: {paths: morphs, tools: [deep]}
  whole: {paths: morphs, tools: [whole], test_only: true}
  poisson: {paths: other-tool/poisson, test_only: true}
  poisson-printed: {paths: other-tool/poisson, chain: print_scan, test_only: true}
systems:
  - fourier
  - lbp:all
  - cnn:resnet18.a1_in1k
  - cnn:resnet50.a1_in1k
  - cnn:efficientnet_b0.ra_in1k
  - cnn:mobilenetv3_large_100.ra_in1k
  - shipped
  # With your own copy of Wang et al.'s checkpoint:
  # - progan:blur_jpg_prob0.5.pth
cnn: {epochs: 3}
fusion: {train: spliced, calibrate: deep}
output: faceward-mad
