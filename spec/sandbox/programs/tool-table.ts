export type ToolName = 'helm' | 'kustomize' | 'sops' | 'age';

/** The files of an official release. `file` and `checksums` are paths below the tool's release site. */
export type ToolRelease = {
  file: string;
  /** The list of SHA-256 checksums that has a line for `file`. Absent if the project publishes none. */
  checksums?: string;
  /** The executable's path in `file`, a gzipped tar archive. Absent if `file` is the executable itself. */
  member?: string;
};

export type Tool = {
  title: string;
  executable: string;
  defaultVersion: string;
  versionVariable: string;
  versionArgs: string[];
  /** The major version that an executable on PATH must have. Any will do if this is absent. */
  requiredMajor?: string;
  condaPackage: string;
  release: (version: string, os: string, architecture: string) => ToolRelease;
};

export const TOOLS: Record<ToolName, Tool> = {
  helm: {
    title: 'Helm',
    executable: 'helm',
    defaultVersion: '4.2.0',
    versionVariable: 'DAVIT_SANDBOX_HELM_VERSION',
    versionArgs: ['version', '--short'],
    // Helm's major versions differ in their flags and in how they write objects.
    requiredMajor: '4',
    condaPackage: 'kubernetes-helm',
    release(version, os, architecture) {
      const file = `helm-v${version}-${os}-${architecture}.tar.gz`;
      return { file, checksums: `${file}.sha256sum`, member: `${os}-${architecture}/helm` };
    },
  },
  kustomize: {
    title: 'kustomize',
    executable: 'kustomize',
    defaultVersion: '5.8.1',
    versionVariable: 'DAVIT_SANDBOX_KUSTOMIZE_VERSION',
    versionArgs: ['version'],
    requiredMajor: '5',
    condaPackage: 'kustomize',
    release: (version, os, architecture) => ({
      file: `kustomize%2Fv${version}/kustomize_v${version}_${os}_${architecture}.tar.gz`,
      checksums: `kustomize%2Fv${version}/checksums.txt`,
      member: 'kustomize',
    }),
  },
  sops: {
    title: 'sops',
    executable: 'sops',
    defaultVersion: '3.13.1',
    versionVariable: 'DAVIT_SANDBOX_SOPS_VERSION',
    // Without the second flag, sops asks GitHub for its latest version.
    versionArgs: ['--version', '--disable-version-check'],
    requiredMajor: '3',
    condaPackage: 'go-sops',
    release: (version, os, architecture) => ({
      file: `v${version}/sops-v${version}.${os}.${architecture}`,
      checksums: `v${version}/sops-v${version}.checksums.txt`,
    }),
  },
  // No major version is required, because conda-forge's build reports its version as "(devel)".
  age: {
    title: 'age',
    executable: 'age-keygen',
    defaultVersion: '1.3.1',
    versionVariable: 'DAVIT_SANDBOX_AGE_VERSION',
    versionArgs: ['--version'],
    condaPackage: 'age',
    release: (version, os, architecture) => ({
      file: `v${version}/age-v${version}-${os}-${architecture}.tar.gz`,
      member: 'age/age-keygen',
    }),
  },
};

export const TOOL_NAMES = Object.keys(TOOLS) as ToolName[];
