// Plain JavaScript, so that the built library runs as in a user's program, with no loader in between.
import { on } from 'node:events';
import { deploy, plan, prune, render } from '../../dist/index.js';

const TASKS = { deploy, plan, prune, render };

for await (const [{ task, options }] of on(process, 'message')) {
  const start = performance.now();
  const result = await TASKS[task](options);
  process.send({ seconds: (performance.now() - start) / 1000, result });
}
