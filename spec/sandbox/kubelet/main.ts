import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from '../api.ts';
import type { KubeletSettings } from '../control-plane.ts';
import { listenOnLoopback } from '../loopback.ts';
import { serveLogs } from './logs.ts';
import { registerNodes } from './nodes.ts';
import { podKeeper } from './pods.ts';
import { watchPods } from './watch.ts';

const { credentials, tls } = JSON.parse(readFileSync(process.argv[2]!, 'utf8')) as KubeletSettings;
const api = connect(credentials);
const pods = podKeeper(api.request);
const port = await listenOnLoopback(createServer(tls, (request, response) => serveLogs(pods.find, request, response)));
await registerNodes(api.request, port);
await watchPods(api, pods);
