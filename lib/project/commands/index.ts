import type { EnvironmentResult } from '../../environment-result.ts';

type Command = (options: object) => Promise<EnvironmentResult>;

/** The library's functions as they work on a whole environment. Each is imported only when it is called. */
export const ENVIRONMENT_COMMANDS = {
  deploy: async (options) => (await import('./deploy.ts')).deployEnvironment(options),
  plan: async (options) => (await import('./deploy.ts')).planEnvironment(options),
  prune: async (options) => (await import('./removals.ts')).pruneEnvironment(options, { isPreview: false }),
  planPrune: async (options) => (await import('./removals.ts')).pruneEnvironment(options, { isPreview: true }),
  retire: async (options) => (await import('./removals.ts')).retireEnvironment(options),
  rollback: async (options) => (await import('./rollback.ts')).rollbackEnvironment(options, { isPreview: false }),
  planRollback: async (options) => (await import('./rollback.ts')).rollbackEnvironment(options, { isPreview: true }),
  status: async (options) => (await import('./reading.ts')).statusOfEnvironment(options),
  history: async (options) => (await import('./reading.ts')).historyOfEnvironment(options),
  list: async (options) => (await import('./reading.ts')).listEnvironment(options),
  render: async (options) => (await import('./reading.ts')).renderEnvironment(options),
  restart: async (options) => (await import('./standalone.ts')).restartEnvironment(options),
  run: async (options) => (await import('./standalone.ts')).runInEnvironment(options),
} satisfies Record<string, Command>;

export type EnvironmentCommand = keyof typeof ENVIRONMENT_COMMANDS;
