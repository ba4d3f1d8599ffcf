export const KUBERNETES_PROGRAMS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'] as const;
export const PROGRAM_NAMES = ['etcd', ...KUBERNETES_PROGRAMS] as const;
