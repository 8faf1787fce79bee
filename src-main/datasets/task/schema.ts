/** Infers a JSON Schema that every answer so far fits, and that leaves room for the answers of unseen rows. */
import type { JsonSchema } from '../../contract/agent'
import { isObject, type Json } from '../../formats/json'

/** Bounds on what is kept. Beyond them, the schema allows anything. */
const KEPT = { nodes: 2000, depth: 12, keys: 200, values: 100, characters: 100 }
/** A key is required only if at least this many objects were seen, and all of them had it. */
const MIN_OBJECTS_TO_REQUIRE = 10
/** In an enum, each value was seen at least `each` times, and the values `mean` times on average. */
const ENUM_ROWS = { each: 3, mean: 20 }
/** If more than this share of the objects have a key that no other has, the keys are data, and any may come next. */
const MAX_NEW_KEY_SHARE = 0.02

const typeOf = (value: Json) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value)

/** What has been seen at one path. */
class Node {
  count = 0
  readonly types = new Map<string, number>()
  readonly properties = new Map<string, Node>()
  hasOtherKeys = false
  items: Node | undefined
  /** The count of each string, until there are too many to be an enum. */
  strings: Map<string, number> | undefined = new Map()
  /** How many of the strings are also in their prompts. */
  copied = 0
}

/** A field whose values are copied from the prompts is never an enum, since a new prompt may have a new value. */
function enumOf({ strings, types, copied }: Node): Json[] | undefined {
  const count = types.get('string') ?? 0
  if (!strings || strings.size < 2 || count < ENUM_ROWS.mean * strings.size || copied > count / 2) return undefined
  if ([...strings].some(([value, rows]) => rows < ENUM_ROWS.each || !/\p{L}/u.test(value))) return undefined
  if ([...types.keys()].some((type) => type !== 'string' && type !== 'null')) return undefined
  return [...[...strings.keys()].sort(), ...(types.has('null') ? [null] : [])]
}

function objectRules({ types, properties, hasOtherKeys }: Node): JsonSchema {
  const objects = types.get('object')!
  const all = [...properties]
  const isOpen = hasOtherKeys || all.filter(([, { count }]) => count === 1).length > MAX_NEW_KEY_SHARE * objects
  const listed = all
    .filter(([, { count }]) => !isOpen || count > 1)
    .sort(([, one], [, other]) => other.count - one.count)
  const required = listed.filter(([, { count }]) => count === objects && count >= MIN_OBJECTS_TO_REQUIRE)
  return {
    properties: Object.fromEntries(listed.map(([key, node]) => [key, schemaOf(node)])),
    ...(required.length > 0 && { required: required.map(([key]) => key) }),
    additionalProperties: isOpen,
  }
}

function schemaOf(node: Node): JsonSchema {
  const types = [...node.types.keys()].sort()
  // A field that was always null says nothing about what it holds when it is filled.
  if (types.every((type) => type === 'null')) return {}
  const values = enumOf(node)
  return {
    type: types.length === 1 ? types[0]! : types,
    ...(values && { enum: values }),
    ...(node.types.has('object') && objectRules(node)),
    ...(node.items && { items: schemaOf(node.items) }),
  }
}

export class SchemaInference {
  private readonly root = new Node()
  private nodes = 0

  /** Adds an answer, and the text of its prompt. */
  add(value: Json, prompt: string): void {
    this.visit(this.root, value, prompt.toLowerCase(), 0)
  }

  get schema(): JsonSchema {
    return schemaOf(this.root)
  }

  private visit(node: Node, value: Json, prompt: string, depth: number): void {
    if (depth > KEPT.depth) return
    node.count++
    node.types.set(typeOf(value), (node.types.get(typeOf(value)) ?? 0) + 1)
    if (typeof value === 'string' && node.strings) {
      node.strings.set(value, (node.strings.get(value) ?? 0) + 1)
      if (node.strings.size > KEPT.values || value.length > KEPT.characters) node.strings = undefined
      else if (prompt.includes(value.toLowerCase())) node.copied++
    }
    if (Array.isArray(value)) for (const item of value) this.visit((node.items ??= new Node()), item, prompt, depth + 1)
    if (!isObject(value)) return
    for (const [key, field] of Object.entries(value)) {
      // Validators skip a property that is named `__proto__`, and so would refuse it in a closed object.
      const canKeep = key !== '__proto__' && key.length <= KEPT.characters
      if (!node.properties.has(key) && canKeep && node.properties.size < KEPT.keys && this.nodes++ < KEPT.nodes)
        node.properties.set(key, new Node())
      const child = node.properties.get(key)
      if (child) this.visit(child, field, prompt, depth + 1)
      else node.hasOtherKeys = true
    }
  }
}
