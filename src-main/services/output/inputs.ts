/** Finds the files and folders that a call depends on, from the names of its fields. */
import { resolve } from 'node:path'
import { Role } from '../../contract/roles'
import { parseRunName } from '../../contract/run'
import { relocateShippedPath } from '../../formats/installation'
import { isObject, type Json } from '../../formats/json'
import type { Database } from '../../store/database'
import { findModel } from '../../store/models'
import { findRun } from '../../store/runs'

export interface InputFile {
  path: string
  /** What it is to the user, as the end of the sentence "It is …". */
  role: string
  /** Whether the call itself reads it as data. A new file in such a folder would be read as data the next time. */
  isData: boolean
}

const DATA_FIELDS = ['path', 'data', 'more_data', 'eval_data']

/** The fields of calls and recipes that can hold a path. A call that names these fields as usual needs no entry. */
const roles: Record<string, string> = {
  path: 'the data',
  data: 'the data',
  more_data: 'the data',
  eval_data: 'the held-out data',
  recipe: 'the recipe',
  adapter: 'the adapter',
  model: 'the model',
  target: 'the model',
  targets: 'a model',
  judge: 'the judge',
  teacher: 'the teacher',
  mcp_config: 'the MCP configuration',
  mcp_folder: "the MCP servers' folder",
  environment: 'the environment',
  schema: 'the schema',
  metrics: 'a metric',
  best_metric: 'a metric',
}

/** The fields that take either a built-in name or the path of a module. */
const MODULE_FIELDS = ['environment', 'metrics', 'best_metric']

/** The fields that can name a run, whose own inputs then count too. */
const RUN_FIELDS = ['run', 'target', 'targets', 'from', ...Role.options]

export function inputsOf(db: Database, request: object): InputFile[] {
  const inputs: InputFile[] = []
  const runs = new Set<string>()

  function collect(fields: object, run?: string): void {
    for (const [key, value] of Object.entries(fields) as [string, Json][]) {
      if (key === 'recipe' && isObject(value)) collect(value, run)
      for (const text of Array.isArray(value) ? value : [value])
        if (typeof text === 'string' && text !== '') add(key, text, run)
    }
  }

  function add(key: string, text: string, run: string | undefined): void {
    const named = RUN_FIELDS.includes(key) ? findRun(db, parseRunName(text).id) : undefined
    if (named && !runs.has(named.run)) {
      runs.add(named.run)
      collect({ ...named.recipe, model: named.model_id }, named.run)
    }
    // A built-in name has no extension, and is not the folder that happens to share it.
    if (named || !Object.hasOwn(roles, key) || (MODULE_FIELDS.includes(key) && !/\.\w+$/.test(text))) return
    const role = `${roles[key]} ${run ? `of the run ${run}` : 'that is being read'}`
    const model = findModel(db, text)
    for (const path of model ? [model.path, model.source, ...(model.mmproj ? [model.mmproj.path] : [])] : [text])
      inputs.push({ path: relocateShippedPath(resolve(path)), role, isData: !run && DATA_FIELDS.includes(key) })
  }

  collect(request)
  // The call's own data comes first, so that a refusal names the nearest cause.
  return inputs.toSorted((one, other) => Number(other.isData) - Number(one.isData))
}
