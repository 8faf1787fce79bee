/**
 * Writes the package's declarations, `out/types/index.d.ts`, from `src-main/contract/client.ts`. Most of those types are
 * inferred from Zod schemas, and tsc would emit the schemas. This spells each type out, so that the result is one file
 * that imports nothing, and gives each recipe key its help text. It is slow, so it runs only when the package is packed.
 */
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { createJiti } from 'jiti'
import { format, resolveConfig } from 'prettier'
import ts from 'typescript'

const root = fileURLToPath(new URL('..', import.meta.url))
const source = join(root, 'src-main', 'contract', 'client.ts')
const out = process.argv[2] ?? join(root, 'out', 'types', 'index.d.ts')

const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile)
const program = ts.createProgram([source], ts.parseJsonConfigFileContent(config, ts.sys, root).options)
const checker = program.getTypeChecker()

/** @type {typeof import('../src-main/contract/recipe')} */
const { Recipe } = await createJiti(import.meta.url).import('../src-main/contract/recipe.ts')
const recipeHelp = new Map(Object.entries(Recipe.shape).map(([key, field]) => [key, field.meta()?.description]))

const module = checker.getSymbolAtLocation(/** @type {ts.SourceFile} */ (program.getSourceFile(source)))
const exported = checker.getExportsOfModule(/** @type {ts.Symbol} */ (module)).map((alias) => {
  const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias
  const isFunction = Boolean(symbol.flags & ts.SymbolFlags.Function)
  const type = isFunction ? checker.getTypeOfSymbol(symbol) : checker.getDeclaredTypeOfSymbol(symbol)
  return { name: alias.name, symbol, type, isFunction }
})

/** Whether every program has this type already, as it has `Promise` and `AbortSignal`. */
const isGlobal = (/** @type {ts.Symbol | undefined} */ symbol) =>
  symbol !== undefined && checker.resolveName(symbol.name, undefined, ts.SymbolFlags.Type, false) === symbol

/**
 * @param {ts.Symbol} symbol
 * @param {string} [help] Stands in for a comment in the source.
 */
function comment(symbol, help) {
  const text = ts.displayPartsToString(symbol.getDocumentationComment(checker)) || help
  if (!text) return ''
  return text.includes('\n') ? `/**\n${text.replace(/^/gm, ' * ')}\n */\n` : `/** ${text} */\n`
}

/**
 * Prints a type, by its name if the package exports it.
 * @param {ts.Type} type
 * @returns {string}
 */
function print(type) {
  return exported.find((each) => each.type === type)?.name ?? spellOut(type)
}

/** @param {ts.UnionType} union */
function printUnion(union) {
  // The checker flattens unions, so an exported one has to be recognised by its members.
  const inner = exported.find(
    ({ type }) => type !== union && type.isUnion() && type.types.every((member) => union.types.includes(member)),
  )
  const rest = union.types.filter((member) => !(inner?.type.isUnion() && inner.type.types.includes(member)))
  const members = [...(inner ? [inner.name] : []), ...rest.map((member) => `(${print(member)})`)]
  const isLast = (/** @type {string} */ member) => Number(member === '(null)' || member === '(undefined)')
  return members
    .sort((one, other) => isLast(one) - isLast(other))
    .join(' | ')
    .replace('(false) | (true)', 'boolean')
}

/** @param {ts.Signature} signature */
function printParameters(signature) {
  const parameters = signature.parameters.map((parameter) => {
    const isOptional = checker.isOptionalParameter(/** @type {ts.ParameterDeclaration} */ (parameter.valueDeclaration))
    const type = checker.getTypeOfSymbol(parameter)
    return isOptional ? `${parameter.name}?: ${print(type.getNonNullableType())}` : `${parameter.name}: ${print(type)}`
  })
  return `(${parameters.join(', ')})`
}

const printMethod = (/** @type {ts.Type} */ type) =>
  type.getCallSignatures().map((signature) => `${printParameters(signature)}: ${print(signature.getReturnType())}`)[0]

/**
 * Prints the members of an object, without those that it inherits from a global type.
 * @param {ts.Type} type
 * @param {Map<string, string | undefined>} [help]
 */
function printMembers(type, help) {
  const inherited = (type.getBaseTypes() ?? [])
    .filter((base) => isGlobal(base.symbol))
    .flatMap((base) => base.getProperties())
  const members = type.getProperties().flatMap((member) => {
    if (inherited.includes(member)) return []
    const memberType = checker.getTypeOfSymbol(member)
    const name = comment(member, help?.get(member.name)) + JSON.stringify(member.name)
    if (member.flags & ts.SymbolFlags.Method) return `${name}${printMethod(memberType)}`
    return `${name}${member.flags & ts.SymbolFlags.Optional ? '?' : ''}: ${print(memberType)}`
  })
  const indices = checker
    .getIndexInfosOfType(type)
    .map((index) => `[key: ${print(index.keyType)}]: ${print(index.type)}`)
  return `{\n${[...members, ...indices].join('\n')}\n}`
}

/**
 * @param {ts.Type} type
 * @returns {string}
 */
function spellOut(type) {
  if (type.isUnion()) return printUnion(type)
  if (type.isIntersection()) return type.types.map((part) => `(${print(part)})`).join(' & ')
  if (!(type.flags & ts.TypeFlags.Object)) return checker.typeToString(type)
  const typeArguments = () => checker.getTypeArguments(/** @type {ts.TypeReference} */ (type)).map(print)
  if (checker.isArrayType(type)) return `(${typeArguments()[0]})[]`
  if (checker.isTupleType(type)) return `[${typeArguments().join(', ')}]`
  if (isGlobal(type.symbol))
    return type.symbol.name === 'Promise' ? `Promise<${typeArguments()[0]}>` : checker.typeToString(type)
  const [signature] = type.getCallSignatures()
  return signature ? `${printParameters(signature)} => ${print(signature.getReturnType())}` : printMembers(type)
}

/** @param {(typeof exported)[number]} declaration */
function declare({ name, type, isFunction }) {
  if (isFunction) return `declare function ${name}${printMethod(type)}`
  if (!type.isClassOrInterface()) return `type ${name} = ${spellOut(type)}`
  const bases = (type.getBaseTypes() ?? []).filter((base) => isGlobal(base.symbol)).map(print)
  const head = `${type.isClass() ? 'declare class' : 'interface'} ${name}${bases.length > 0 ? ` extends ${bases}` : ''}`
  const members = printMembers(type, name === 'Recipe' ? recipeHelp : undefined)
  // A program catches the package's errors, and has no need to make them.
  return `${head} ${type.isClass() ? members.replace('{', '{\nprivate constructor()') : members}`
}

const declarations = exported.map((each) => `${comment(each.symbol)}export ${declare(each)}`)
const text = ['/// <reference lib="esnext.disposable" />', ...declarations].join('\n\n')
mkdirSync(dirname(out), { recursive: true })
writeFileSync(out, await format(text, { ...(await resolveConfig(source)), parser: 'typescript' }))
