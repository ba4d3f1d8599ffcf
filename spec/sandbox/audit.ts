import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export type AuditEntry = {
  verb: string;
  uri: string;
  user: string;
  userAgent: string;
  /** 0 until the server has responded. */
  code: number;
  dryRun: boolean;
};

type AuditEvent = {
  auditID: string;
  verb: string;
  requestURI: string;
  user: { username: string };
  userAgent?: string;
  responseStatus?: { code: number };
};

const RESPONSE_TIMEOUT_MS = 2000;

export const auditPolicy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [{ level: 'Metadata', users: ['admin', 'deployer'] }, { level: 'None' }],
};

export function auditReader(path: string): () => Promise<AuditEntry[]> {
  const entries = new Map<string, AuditEntry>();
  let offset = 0;

  function catchUp(): AuditEntry[] {
    const appended = readFrom(path, offset);
    const wholeLines = appended.subarray(0, appended.lastIndexOf('\n') + 1);
    offset += wholeLines.length;
    for (const line of wholeLines.toString().split('\n').filter(Boolean)) {
      const event = JSON.parse(line) as AuditEvent;
      if (!entries.get(event.auditID)?.code) entries.set(event.auditID, toEntry(event));
    }
    return [...entries.values()];
  }

  // The server logs a request before it responds, but may log the status code just after responding.
  return async () => {
    const deadline = Date.now() + RESPONSE_TIMEOUT_MS;
    let arrived = catchUp();
    while (arrived.some((entry) => entry.code === 0) && Date.now() < deadline) {
      await sleep(5);
      arrived = catchUp().slice(0, arrived.length);
    }
    return arrived;
  };
}

function toEntry(event: AuditEvent): AuditEntry {
  return {
    verb: event.verb,
    uri: event.requestURI,
    user: event.user.username,
    userAgent: event.userAgent ?? '',
    code: event.responseStatus?.code ?? 0,
    dryRun: /[?&]dryRun=/.test(event.requestURI),
  };
}

function readFrom(path: string, offset: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const buffer = Buffer.alloc(fstatSync(file).size - offset);
    return buffer.subarray(0, readSync(file, buffer, 0, buffer.length, offset));
  } finally {
    closeSync(file);
  }
}
