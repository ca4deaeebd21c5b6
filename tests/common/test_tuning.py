import subprocess
import sys


def test_a_tuned_process_that_has_trained_ends_in_silence():
    script = (
        "import torch; from tonguereport.common.tuning import tune_process; tune_process();"
        "torch.optim.AdamW([torch.ones(1, requires_grad=True)])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
