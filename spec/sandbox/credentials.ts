import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import type { Credentials } from './api.ts';

export type Tls = { cert: string; key: string };

/** `machinery` is the sandbox's own user, whose requests are not in the audit log. */
export type Tokens = { admin: string; deployer: string; machinery: string };

export const CONTEXT = 'sandbox';

const DAY_MS = 24 * 60 * 60 * 1000;

/** Creates a certificate for loopback that can also sign others. Without an `issuer`, it is self-signed. */
export async function makeCertificate(name = 'davit-sandbox', issuer?: Tls): Promise<Tls> {
  const pems = await generate([{ name: 'commonName', value: name }], {
    ca: issuer,
    // The key also signs ServiceAccount tokens, and the API server does not accept a PKCS#8 EC key for that.
    keyType: 'rsa',
    keySize: 2048,
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - DAY_MS),
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'keyUsage', digitalSignature: true, keyEncipherment: true, keyCertSign: true },
      {
        name: 'subjectAltName',
        altNames: [
          { type: 7, ip: '127.0.0.1' },
          { type: 2, value: 'localhost' },
        ],
      },
    ],
  });
  return { cert: pems.cert, key: pems.private };
}

export function makeTokens(): Tokens {
  const token = () => randomBytes(24).toString('hex');
  return { admin: token(), deployer: token(), machinery: token() };
}

export function tokenFile(tokens: Tokens): string {
  return [
    `${tokens.admin},admin,admin,system:masters`,
    `${tokens.deployer},deployer,deployer`,
    `${tokens.machinery},machinery,machinery,system:masters`,
  ].join('\n');
}

export function writeKubeconfig(directory: string, user: string, { server, ca, token }: Credentials): string {
  const path = join(directory, `${user}-${randomBytes(4).toString('hex')}.kubeconfig`);
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': CONTEXT,
    clusters: [{ name: CONTEXT, cluster: { server, 'certificate-authority-data': btoa(ca) } }],
    users: [{ name: user, user: { token } }],
    contexts: [{ name: CONTEXT, context: { cluster: CONTEXT, user } }],
  };
  writeFileSync(path, JSON.stringify(kubeconfig, null, 2), { mode: 0o600 });
  return path;
}
