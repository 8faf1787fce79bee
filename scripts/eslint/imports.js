/**
 * Two ESLint rules about this project's own imports. Both count `import type` too, which the published plugins skip:
 * a cycle of types tangles the design as much as a cycle of values does.
 */
import { readFileSync, statSync } from 'node:fs'
import { dirname, join, relative, resolve, sep } from 'node:path'
import ts from 'typescript'

const sourceRoot = resolve(import.meta.dirname, '../../src-main')

/**
 * @typedef {{ target: string, position: number }} Import
 * @typedef {{ path: string, runsIn: 'host' | 'worker' | 'both' }} Layer
 */

/**
 * The source files that `text`, the content of `file`, imports. Packages and assets are left out.
 * @param {string} file
 * @param {string} text
 * @returns {Import[]}
 */
function findImports(file, text) {
  return ts.preProcessFile(text).importedFiles.flatMap(({ fileName, pos }) => {
    const isAlias = fileName.startsWith('@contract/')
    if (!isAlias && !fileName.startsWith('.')) return []
    const stem = isAlias ? join(sourceRoot, fileName.slice(1)) : resolve(dirname(file), fileName)
    const target = [`${stem}.ts`, `${stem}.tsx`].find((path) => statSync(path, { throwIfNoEntry: false }))
    return target ? [{ target, position: pos }] : []
  })
}

/** @type {Map<string, { modified: number, imports: Import[] }>} */
const parsed = new Map()

/** @param {string} file */
function importsOnDisk(file) {
  const modified = statSync(file, { throwIfNoEntry: false })?.mtimeMs
  if (modified === undefined) return []
  let entry = parsed.get(file)
  if (entry?.modified !== modified) {
    entry = { modified, imports: findImports(file, readFileSync(file, 'utf8')) }
    parsed.set(file, entry)
  }
  return entry.imports
}

/**
 * A chain of imports that leads from `file` to `goal`, if there is one.
 * @param {string} file
 * @param {string} goal
 * @param {Set<string>} visited
 * @returns {string[] | undefined}
 */
function findChain(file, goal, visited) {
  if (file === goal) return [file]
  if (visited.has(file)) return undefined
  visited.add(file)
  for (const { target } of importsOnDisk(file)) {
    const rest = findChain(target, goal, visited)
    if (rest) return [file, ...rest]
  }
  return undefined
}

/**
 * Makes a rule that reports each import for which `check` returns a message.
 * @param {(file: string) => (target: string) => string | undefined} check
 * @returns {import('eslint').Rule.RuleModule}
 */
function importRule(check) {
  return {
    create: (context) => ({
      Program() {
        const { filename, sourceCode } = context
        const problemWith = check(filename)
        for (const { target, position } of findImports(filename, sourceCode.text)) {
          const message = problemWith(target)
          if (message) context.report({ loc: sourceCode.getLocFromIndex(position), message })
        }
      },
    }),
  }
}

/** @param {string} file */
const shortName = (file) => relative(sourceRoot, file).replaceAll(sep, '/')

/**
 * @param {Layer[]} layers From the top down.
 * @returns {import('eslint').ESLint.Plugin}
 */
export function importRules(layers) {
  /** @param {string} file */
  const layerOf = (file) => layers.findLast(({ path }) => shortName(file).startsWith(path))

  return {
    rules: {
      layers: importRule((file) => (target) => {
        const [from, to] = [layerOf(file), layerOf(target)]
        if (!from || !to) return `${shortName(from ? target : file)} is in none of the layers of eslint.config.js.`
        if (layers.indexOf(to) < layers.indexOf(from))
          return `${from.path} may not import ${to.path}, which is above it.`
        if (from.runsIn === 'host' && to.runsIn === 'worker')
          return `${to.path} runs in a worker. Call it through the supervisor.`
        if (from.runsIn !== 'host' && to.runsIn === 'host') return `${to.path} runs only in a host.`
        return undefined
      }),
      'no-cycle': importRule((file) => {
        const visited = new Set()
        return (target) => {
          const chain = findChain(target, file, visited)
          return chain && `This import makes a cycle: ${[file, ...chain].map(shortName).join(' → ')}.`
        }
      }),
    },
  }
}
