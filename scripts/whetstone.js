#!/usr/bin/env node
/** The `whetstone` command that npm installs. */
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { prepareMachine, root } from './setup/index.js'
import { buildNativeParts } from './setup/native.js'

await prepareMachine(buildNativeParts)
await import(pathToFileURL(join(root, 'out', 'main', 'cli.js')).href)
