import type { Command } from '../../sandbox/supervisor.ts';
import { GUEST_ADDRESS, KUBELET_PORT } from './settings.ts';

const KERNEL_ARGUMENTS = [
  'root=/dev/nvme0n1 rw rootwait init=/init console=ttyS0 quiet',
  // Together with -no-reboot, this makes the emulator exit when the kernel panics.
  'panic=-1',
  // A busy host stalls the guest, which must not mistake that for a broken clock or a hung processor.
  'tsc=reliable nowatchdog no_timer_check',
  // Hardening is slow under emulation, and protects nothing here.
  'mitigations=off norandmaps init_on_alloc=0 audit=0 apparmor=0',
];

/** Returns the command that runs the guest. Its console output is written to `guest.log`. */
export function emulator(kernel: string, disk: string): Command {
  const kubeletForward = `tcp:127.0.0.1:${KUBELET_PORT}-${GUEST_ADDRESS}:${KUBELET_PORT}`;
  const options = [
    ['-nodefaults', '-no-reboot', '-display', 'none', '-serial', 'stdio'],
    ['-accel', 'tcg', '-machine', 'q35', '-smp', '1', '-m', '3072'],
    ['-kernel', kernel, '-append', KERNEL_ARGUMENTS.join(' ')],
    ['-drive', `id=root,if=none,format=raw,cache=unsafe,file=${disk.replaceAll(',', ',,')}`],
    ['-device', 'nvme,drive=root,serial=root'],
    // With user-mode networking, the emulator makes the guest's connections, so the namespace needs only loopback.
    ['-netdev', `user,id=network,ipv6=off,hostfwd=${kubeletForward}`],
    ['-device', 'virtio-net-pci,netdev=network,romfile='],
  ];
  return { name: 'guest', program: 'qemu-system-x86_64', args: options.flat() };
}
