export { startDelayProxy } from './proxies/delay.ts';
export { type Fault, type Intercept, startFaultProxy } from './proxies/fault.ts';
export { startGateway } from './proxies/gateway.ts';
export type { Proxy } from './proxies/serve.ts';
export { startTunnelProxy } from './proxies/tunnel.ts';
