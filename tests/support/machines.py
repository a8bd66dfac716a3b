"""Mock machines: the files by which the amdgpu driver tells of its GPUs, with no driver behind them."""

from pathlib import Path

from support.tools import hiding

TOPOLOGY = "sys/devices/virtual/kfd/kfd/topology/nodes"
ENTER = """for name in null zero urandom; do mount --bind "/dev/$name" "$0/dev/$name" || exit; done
mount --rbind "$0/dev" /dev && mount --bind "$0/sys" /sys && exec unshare -U "$@"
"""


def driver_number(gpu):
    return int(gpu[3:-2]) * 10000 + int(gpu[-2], 16) * 100 + int(gpu[-1], 16)


def stand_in_machine(folder, *gpus):
    """A command prefix under which /sys and /dev are those in `folder`, with a CPU and these GPUs.

    Their UUIDs end in a1, a2... and their render devices count from renderD128. File modes hold for root too.
    """
    hiding([])  # Says so if there is no mount namespace to be had.
    folder = Path(folder)
    (folder / "dev/dri").mkdir(parents=True, exist_ok=True)
    for name in ("null", "zero", "urandom", *(["kfd"] if gpus else [])):
        (folder / "dev" / name).touch()
    (folder / "sys").mkdir(exist_ok=True)
    for index, version in enumerate([0, *map(driver_number, gpus)] if gpus else []):
        node = folder / TOPOLOGY / str(index)
        node.mkdir(parents=True, exist_ok=True)
        (node / "properties").write_text(
            f"gfx_target_version {version}\ndrm_render_minor {127 + index}\nunique_id {0xA0 + index}\n"
        )
        if version:
            (folder / f"dev/dri/renderD{127 + index}").touch()
    return ["unshare", "-rm", "sh", "-c", ENTER, folder]
