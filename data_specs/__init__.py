"""TFDS builders and their tf.data pipelines: the only code of gatejax that imports TensorFlow."""

import os

# Unless asked for a gs:// path, Google's libraries must not look for a cloud metadata server.
os.environ.setdefault("NO_GCE_CHECK", "true")
if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1":  # As JAX leaves it. tf.data would warn whenever JAX compiles.
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
# With oneDNN on, as it is by default on some CPUs, TensorFlow prints a notice at every log level. It only moves data
# here, for which oneDNN does nothing.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import tensorflow as tf
from tensorflow_datasets.core.utils import gcs_utils

gcs_utils._is_gcs_disabled = True  # TFDS has no public way to keep a builder from looking itself up in Google's bucket.
for _kind in ("GPU", "TPU"):
    tf.config.set_visible_devices([], _kind)  # They are JAX's.
