#!/bin/sh
# The guest's first process. When it ends, so does the emulator, and the supervisor reports the end of the console.
set -e
[ $$ = 1 ] || { echo 'This script runs only as the init of the guest.' >&2; exit 1; }
export PATH=/usr/bin:/bin
# An init that merely exits makes the kernel panic, and the panic's trace would bury the cause.
trap 'sleep 1; reboot -f' EXIT
. /etc/node

mkdir -p /proc /sys /dev /run /tmp /var/lib /var/log
ln -s /run /var/run
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run
grep -q ' /dev ' /proc/mounts || mount -t devtmpfs devtmpfs /dev
mount --make-rshared /
# The mount table calls the disk /dev/root, and the kubelet looks for it under that name.
ln -sf nvme0n1 /dev/root

for module in $(cat /etc/modules); do insmod "/lib/modules/$module.ko"; done
hostname "$NODE_NAME"
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
ip link set lo up
ip address add "$NODE_ADDRESS/24" dev eth0
ip link set eth0 up

# Memory is plentiful and the emulated processor is slow, so collect garbage less often.
export GOGC=400
containerd --log-level=warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
kubelet --config=/etc/kubelet.json --kubeconfig=/etc/kubeconfig.json --node-ip="$NODE_ADDRESS" --housekeeping-interval=60s
