import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import reactHooks from 'eslint-plugin-react-hooks'
import globals from 'globals'
import typescript from 'typescript-eslint'
import { importRules } from './scripts/eslint/imports.js'

/**
 * The folders of src-main, from the top down, and the kind of process that each runs in. A folder imports only from
 * those below it. Code for a host and code for a worker never import each other.
 * @type {import('./scripts/eslint/imports.js').Layer[]}
 */
const layers = [
  { path: 'hosts/', runsIn: 'host' },
  { path: 'api/', runsIn: 'host' },
  { path: 'services/', runsIn: 'host' },
  { path: 'workers/', runsIn: 'worker' },
  { path: 'rl/host/', runsIn: 'host' },
  { path: 'rl/worker/', runsIn: 'worker' },
  { path: 'rl/common/', runsIn: 'both' },
  { path: 'environments/', runsIn: 'both' },
  { path: 'hub/', runsIn: 'host' },
  { path: 'runtime/', runsIn: 'host' },
  { path: 'runtime/watchdog.ts', runsIn: 'both' },
  { path: 'store/', runsIn: 'host' },
  { path: 'forecast/', runsIn: 'both' },
  { path: 'classification/', runsIn: 'worker' },
  { path: 'training/', runsIn: 'worker' },
  { path: 'metrics/', runsIn: 'both' },
  { path: 'sampling/', runsIn: 'worker' },
  { path: 'models/', runsIn: 'both' },
  { path: 'datasets/', runsIn: 'both' },
  { path: 'tokenization/', runsIn: 'both' },
  { path: 'tensor/', runsIn: 'worker' },
  { path: 'formats/', runsIn: 'both' },
  { path: 'contract/', runsIn: 'both' },
]

const electron = { regex: '^electron(/|$)', message: 'Only hosts/desktop imports electron.' }
const sqlite = { regex: '^better-sqlite3', message: 'Only store/ opens SQLite.' }
const native = { regex: '^(koffi|node-llama-cpp)(/|$)', message: 'Native code can abort, so it loads in workers only.' }
const node = { regex: '^node:', message: 'The contract also runs in the renderer.' }

function restrict(files, patterns) {
  return { files: [files], rules: { 'no-restricted-imports': ['error', { patterns }] } }
}

const packageRules = layers.map(({ path, runsIn }) =>
  restrict(`src-main/${path}**`, [
    electron,
    ...(path === 'store/' ? [] : [sqlite]),
    ...(runsIn === 'host' ? [native] : []),
    ...(path === 'contract/' ? [node] : []),
  ]),
)

export default defineConfig(
  { ignores: ['out', 'dist', 'test-results'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src-main/**/*.ts', 'src-renderer/**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { imports: importRules(layers) },
    rules: {
      'imports/no-cycle': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreUsingDeclarations: true, ignoreRestSiblings: true }],
      // A promise returned without `await` outlives the `using` and `try` around it.
      '@typescript-eslint/return-await': ['error', 'error-handling-correctness-only'],
    },
  },
  {
    files: ['tests/**/*.ts', '*.config.ts'],
    extends: [typescript.configs.recommended],
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreUsingDeclarations: true }] },
  },
  { files: ['src-renderer/**/*.{ts,tsx}'], extends: [reactHooks.configs.flat.recommended] },
  { files: ['src-main/**/*.ts'], rules: { 'imports/layers': 'error' } },
  packageRules,
  restrict('src-main/hosts/desktop/**', [sqlite, native]),
  restrict('src-renderer/**', [
    electron,
    { regex: '^node:|src-main/', message: 'The renderer imports nothing from the main process but @contract.' },
  ]),
)
