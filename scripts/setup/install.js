import { existsSync, lstatSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { availableParallelism } from 'node:os'
import { dirname, join } from 'node:path'
import { explainFailure } from './machine.js'
import { npm, runStep, say, SetupError } from './steps.js'

/** better-sqlite3 13 needs no compiler but crashes Node 20, so Node 20 uses version 12 under this alias. */
const OLD_SQLITE = 'better-sqlite3-node20'
const needsOldSqlite = process.versions.node.startsWith('20.')

/**
 * @param {string} path
 * @returns {Record<string, { version?: string, optional?: boolean }>}
 */
function readPackages(path) {
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {}
}

/**
 * Lists the lock file's packages that are missing or at another version. npm writes node_modules/.package-lock.json
 * last, so an interrupted install counts as no install.
 * @param {string} root
 */
export function missingPackages(root) {
  const installed = readPackages(join(root, 'node_modules', '.package-lock.json'))
  return Object.entries(readPackages(join(root, 'package-lock.json')))
    .filter(([path, { version, optional }]) => {
      const required = !optional || (needsOldSqlite && path === `node_modules/${OLD_SQLITE}`)
      if (path === '' || (!required && !installed[path])) return false
      return installed[path]?.version !== version || !existsSync(join(root, path))
    })
    .map(([path]) => path.replace(/.*node_modules\//, ''))
}

/** @param {string} root */
function sqliteLoads(root) {
  try {
    const Database = createRequire(join(root, 'package.json'))(OLD_SQLITE)
    new Database(':memory:').close()
    return true
  } catch {
    return false
  }
}

/** @param {string} root */
async function buildSqlite(root) {
  // -O1 compiles in about a third of the time of -O3, and SQLite's speed is not a bottleneck here.
  /** @type {NodeJS.ProcessEnv} */
  const env = { CFLAGS: '-O1', CXXFLAGS: '-O1', JOBS: String(availableParallelism()), ...process.env }
  // node-gyp downloads Node's headers unless it is told where they are.
  const prefix = dirname(dirname(process.execPath))
  if (existsSync(join(prefix, 'include', 'node', 'node.h'))) env.npm_package_config_node_gyp_nodedir ??= prefix
  const places = createRequire(join(root, 'package.json')).resolve.paths(OLD_SQLITE) ?? []
  const cwd = places.map((place) => join(place, OLD_SQLITE)).find(existsSync)
  if (!cwd) {
    const hint = 'Use Node 22 or newer, or install Whetstone again with --ignore-scripts --include=optional.'
    throw new SetupError('npm has left out the SQLite that Node 20 needs.', hint)
  }
  const label = 'Setting up SQLite for Node 20 (once; about 2 minutes)'
  const { ok, output } = await runStep(label, npm('run', 'install'), { cwd, env })
  if (!ok) throw explainFailure('SQLite could not be set up', output)
}

/**
 * Installs missing packages. Install scripts are skipped, since only Node 20's SQLite needs one.
 * @param {string} root
 */
export async function install(root) {
  const modules = lstatSync(join(root, 'node_modules'), { throwIfNoEntry: false })
  const missing = missingPackages(root)
  if (modules?.isSymbolicLink()) {
    if (missing.length > 0)
      say(`node_modules is a link, so it is left alone. It lacks: ${missing.slice(0, 5).join(', ')}`)
    return
  }
  if (missing.length > 0) {
    // `npm ci` would delete an existing node_modules, including the compiled SQLite.
    const verb = modules ? ['install', '--no-save'] : ['ci']
    const flags = ['--ignore-scripts', '--include=dev', '--include=optional', '--no-audit', '--no-fund']
    const command = npm(...verb, ...flags, '--loglevel=error')
    const { ok, output } = await runStep('Installing packages (a few minutes)', command, { cwd: root })
    if (!ok) throw explainFailure('The packages could not be installed', output)
  }
  await ensureSqlite(root)
}

/** @param {string} root */
export async function ensureSqlite(root) {
  if (needsOldSqlite && !sqliteLoads(root)) await buildSqlite(root)
}
