# The paper's handcrafted systems on FRLL-Morphs, as the files are. `stylegan` is its FRLL-SG2.
# Run it in a folder that holds FRLL-Morphs, and FRLL's bona fide photos in `photos`.
datasets:
  stylegan: {paths: [FRLL-Morphs, photos], tools: [stylegan]}
  webmorph: {paths: [FRLL-Morphs, photos], tools: [webmorph]}
  opencv: {paths: [FRLL-Morphs, photos], tools: [opencv]}
  facemorpher: {paths: [FRLL-Morphs, photos], tools: [facemorpher]}
systems: [fourier, "lbp:all", shipped]
fusion: {train: webmorph, calibrate: opencv}
output: faceward-mad-frll
