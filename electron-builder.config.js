/**
 * `npm run package` builds only for the current system and architecture, since it bundles this machine's Node and
 * compiled kernels.
 */
import { existsSync, readdirSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'

const { platform, arch, execPath } = process
const isWindows = platform === 'win32'

if (
  Object.entries(process.config.variables).some(
    ([name, value]) => /^node_shared/.test(name) && String(value) === 'true',
  )
) {
  throw new Error(
    'The app carries the Node that packages it, and this one needs other libraries. Use a build from nodejs.org.',
  )
}
const licence = [dirname(execPath), dirname(dirname(execPath))]
  .map((folder) => join(folder, 'LICENSE'))
  .find(existsSync)

const llamaSystem = { win32: 'win', darwin: 'mac' }[platform] ?? platform
const otherSqlite = process.versions.node.startsWith('20.') ? [] : ['!node_modules/better-sqlite3-node20']

/** Exclusion patterns for every entry of `folder` that does not start with `prefix`: other platforms' binaries. */
const excludeOthers = (folder, prefix) =>
  readdirSync(folder).flatMap((name) => (name.startsWith(prefix) ? [] : `!${folder}/${name}{,/**}`))

/** @type {import('electron-builder').Configuration} */
export default {
  appId: 'app.whetstone.desktop',
  icon: 'resources/icons/icon.png',
  directories: { output: 'dist', buildResources: 'resources/icons' },
  artifactName: '${productName}-${version}-${os}-${arch}.${ext}',
  // The workers and the CLI run on plain Node, which cannot read an asar archive. They share all the app's files except
  // the preload script.
  asar: false,
  // Every native module is built for Node-API, which Electron and Node both load.
  npmRebuild: false,
  files: [
    'out/{main,preload,renderer,kernels}/**',
    'resources/**',
    '!resources/launchers',
    'LICENSE',
    ...otherSqlite,
    ...excludeOthers('node_modules/@node-llama-cpp', `${llamaSystem}-${arch}`),
    ...excludeOthers('node_modules/better-sqlite3/prebuilds', `${platform}-${arch}`),
    '!node_modules/better-sqlite3*/{deps,src,build/Release/{obj,obj.target,.deps}}',
    '!node_modules/node-llama-cpp/llama/gitRelease.bundle',
  ],
  extraResources: [
    { from: execPath, to: join('runtime', basename(execPath)) },
    ...(licence ? [{ from: licence, to: 'runtime/LICENSE' }] : []),
    { from: 'resources/launchers', to: 'bin', filter: isWindows ? 'whetstone.cmd' : 'whetstone' },
  ],
  electronFuses: {
    runAsNode: false,
    enableNodeOptionsEnvironmentVariable: false,
    enableNodeCliInspectArguments: false,
    grantFileProtocolExtraPrivileges: false,
    resetAdHocDarwinSignature: true,
  },
  linux: {
    target: ['AppImage', 'tar.gz'],
    category: 'Science',
    executableName: 'whetstone-app',
    // The taskbar's progress needs the desktop entry to have the name that package.json gives Electron.
    syncDesktopName: true,
  },
  // The default arguments would always turn Chromium's sandbox off.
  appImage: { executableArgs: [] },
  mac: {
    target: 'dmg',
    category: 'public.app-category.developer-tools',
    binaries: ['Contents/Resources/runtime/node'],
  },
  win: { target: 'nsis' },
  publish: null,
}
