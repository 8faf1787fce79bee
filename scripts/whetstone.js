#!/usr/bin/env node
/**
 * The `whetstone` command that npm installs. It builds any missing native parts first, since the package may have been
 * built on another system, and installed without running scripts.
 */
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { buildKernels, hasKernels } from './build-kernels.js'
import { prepareMachine, root } from './setup/index.js'
import { ensureSqlite } from './setup/install.js'

await prepareMachine(async () => {
  await ensureSqlite(root)
  // Ignore a failure: without the kernels, a run warns about it and uses the portable backend.
  if (!hasKernels()) await buildKernels().catch(() => {})
})
await import(pathToFileURL(join(root, 'out', 'main', 'cli.js')).href)
