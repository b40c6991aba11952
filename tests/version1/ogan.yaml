seed_everything: 4
trainer:
  accelerator: auto
  strategy: auto
  devices: auto
  num_nodes: 1
  precision: null
  logger: null
  callbacks:
  - class_path: callbacks.snapshots.Snapshots
    init_args:
      path: null
      seconds: 300.0
  - class_path: callbacks.temporal_scores.TemporalScores
  - class_path: callbacks.panels.PicturePanels
    init_args:
      faces: 6
      upload: false
  - class_path: callbacks.throughput.Throughput
  fast_dev_run: false
  max_epochs: 1
  min_epochs: null
  max_steps: 3
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: 10
  check_val_every_n_epoch: null
  num_sanity_val_steps: 0
  log_every_n_steps: 5
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: null
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: runs/ogan-smoke
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: lightning_modules.ogan.OGAN
  init_args:
    epsilon: 3.0
    angle: 7.0
    shift: 12.8
    batch_iters: 2
    epochs: 1024
    max_protected_batches: 12
    generator_width: 0.004
    generator_size: null
    generator_optimizer:
      lr: 0.002
      betas:
      - 0.9
      - 0.9999
      weight_decay: 0.0
    autoencoder_optimizer:
      lr: 0.0002
      betas:
      - 0.9
      - 0.9999
      weight_decay: 0.0
    network:
      architecture: dfl-h128
      size: 16
      width: 0.004
      quick_start: true
    coverage: 0.7
    iterations: 2
    optimizer:
      lr: 0.001
      betas:
      - 0.9
      - 0.999
      weight_decay: 0.5
    swapper_checkpoint: null
    compile: false
data:
  class_path: datamodules.faces.FacePair
  init_args:
    a: sample:astronaut
    b: sample:hopper
    a_extra: null
    batch_size: 4
    augmentation:
      rotation: 10.0
      zoom: 0.05
      shift: 0.05
      flip: 0.5
      lightness: 0.3
      colour: 0.08
      clahe: 0.0
      warp: 0.01953125
    finder: box
    face_models: null
    tracks: null
    max_crops: 10
    validation_frames: 150
ckpt_path: null
weights_only: null
