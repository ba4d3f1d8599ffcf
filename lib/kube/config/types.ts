// A kubeconfig's entries as they are written. client-node's own types lack tokenFile, as-groups and extensions.
// https://kubernetes.io/docs/reference/config-api/kubeconfig.v1/

export interface ClusterEntry {
  readonly server?: string;
  readonly 'certificate-authority'?: string;
  readonly 'certificate-authority-data'?: string;
  readonly 'insecure-skip-tls-verify'?: boolean;
  readonly 'tls-server-name'?: string;
  readonly 'proxy-url'?: string;
  readonly extensions?: readonly { readonly name: string; readonly extension: unknown }[] | null;
}

export interface UserEntry {
  readonly token?: string;
  readonly tokenFile?: string;
  readonly username?: string;
  readonly password?: string;
  readonly as?: string;
  readonly 'as-uid'?: string;
  readonly 'as-groups'?: readonly string[] | null;
  readonly 'as-user-extra'?: Readonly<Record<string, readonly string[]>> | null;
  readonly 'auth-provider'?: { readonly name?: string; readonly config?: { readonly 'id-token'?: string } } | null;
  readonly exec?: PluginEntry | null;
}

export interface PluginEntry {
  readonly apiVersion?: string;
  readonly command?: string;
  readonly args?: readonly string[] | null;
  readonly env?: readonly { readonly name: string; readonly value: string }[] | null;
  readonly installHint?: string;
  readonly interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  readonly provideClusterInfo?: boolean;
}

/** The cluster and user entries that one context refers to. */
export interface ContextEntries {
  readonly context: string;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
}
