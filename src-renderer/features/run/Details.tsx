import { methods } from '@contract/methods'
import type { Run } from '@contract/run'
import { call } from '../../api/connection'
import { formatCount } from '../../components/format'
import { glossary } from '../../components/glossary'
import { Facts, Section } from '../../components/Page'
import { Rejections } from '../../components/Rejections'
import { viewOf } from '../../components/run-kinds'
import { Term } from '../../components/Tip'
import { SaveButton } from '../export/SaveButton'
import { formatCoordinate } from '../forecast/coordinates'
import { settingsFor } from '../wizard/settings'
import { hasEffect } from './applies'

const formatSetting = (value: unknown) =>
  typeof value === 'boolean'
    ? value
      ? 'Yes'
      : 'No'
    : Array.isArray(value)
      ? value.join(', ') || 'None'
      : (value as string | number | undefined)

export function Details({ run }: { run: Run }) {
  const { data, recipe } = run
  const { dataTitle, hasEpisodes, hasLanguageModel } = viewOf(recipe)
  return (
    <div className="details">
      <div className="stack">
        {data && (
          <Section title={dataTitle}>
            <div className="card">
              <Facts
                rows={[
                  ['Trained on', formatCount(data.train_rows)],
                  [<Term means={glossary.heldOut}>Held out</Term>, formatCount(data.eval_rows)],
                  ['Cut short', hasLanguageModel ? formatCount(data.truncated) : null],
                  ['Left out', formatCount(data.dropped)],
                ]}
              />
            </div>
            {hasLanguageModel && <Rejections count={data.dropped} rejected={data.rejected} />}
          </Section>
        )}
        <Section title="Run">
          <div className="card">
            <Facts
              rows={[
                [<Term means="Its name on the command line.">Id</Term>, <code>{run.run}</code>],
                ['Method', methods[recipe.method].label],
                ['Model', run.model_name],
                ['Environment', hasEpisodes ? recipe.environment : null],
                ['MCP configuration', recipe.mcp_config],
                ['Tools', recipe.tools?.join(', ')],
                ['Sheet', recipe.sheet],
                ['Cleaning', recipe.clean?.join(', ')],
                ['Variables', recipe.variables?.join(', ')],
                ['Axes', recipe.axes?.join(', ')],
                ['Region', recipe.region?.map(formatCoordinate).join(', ')],
                ['Depths', recipe.depths?.map(formatCoordinate).join(', ')],
                ['Dates', recipe.dates?.map((date) => date ?? 'any').join(' to ')],
                ['Coarsening', recipe.coarsen > 1 ? recipe.coarsen : null],
                ['Device', run.device],
                ['Kernels', run.kernels],
                [<Term means={glossary.token}>Tokens</Term>, hasLanguageModel ? formatCount(run.tokens) : null],
                ['Resumed after step', run.resumes.map(formatCount).join(', ') || null],
              ]}
            />
          </div>
        </Section>
      </div>
      <Section title="Settings">
        <div className="card">
          <Facts
            rows={settingsFor(recipe)
              .filter(({ key }) => key !== 'method' && hasEffect(key, recipe))
              .map(({ key, title }) => [title, formatSetting(recipe[key])])}
          />
        </div>
        <SaveButton
          label="Save as a recipe"
          save={(destination) => call('recipes.save', { run: run.run, ...destination })}
        />
      </Section>
    </div>
  )
}
