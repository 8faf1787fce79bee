#!/usr/bin/env node
/** The command that npm installs. A package may have been built on another system, and installed without running scripts. */
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { buildKernels, hasKernels } from './build-kernels.js'
import { prepareMachine, root } from './setup/index.js'
import { ensureSqlite } from './setup/install.js'

await prepareMachine(async () => {
  await ensureSqlite(root)
  // Without them a run says so itself, and takes the portable path.
  if (!hasKernels()) await buildKernels().catch(() => {})
})
await import(pathToFileURL(join(root, 'out', 'main', 'cli.js')).href)
