import type { Run } from '@contract/run'
import { formatCount } from '../../components/format'
import { glossary } from '../../components/glossary'
import { Facts, Section } from '../../components/Page'
import { Rejections } from '../../components/Rejections'
import { Term } from '../../components/Tip'
import { settings } from '../wizard/settings'

export function Details({ run }: { run: Run }) {
  const { data, recipe } = run
  return (
    <div className="details">
      <div className="stack">
        {data && (
          <Section title="Examples">
            <div className="card">
              <Facts
                rows={[
                  ['Trained on', formatCount(data.train_rows)],
                  [<Term means={glossary.heldOut}>Held out</Term>, formatCount(data.eval_rows)],
                  ['Cut short', formatCount(data.truncated)],
                  ['Left out', formatCount(data.dropped)],
                ]}
              />
            </div>
            <Rejections count={data.dropped} rejected={data.rejected} />
          </Section>
        )}
        <Section title="Run">
          <div className="card">
            <Facts
              rows={[
                [<Term means="Its name on the command line.">Id</Term>, <code>{run.run}</code>],
                ['Model', run.model_name],
                ['Trained on', run.device],
                ['Kernels', run.kernels],
                [<Term means={glossary.token}>Tokens</Term>, formatCount(run.tokens)],
                ['Saved at step', run.checkpoint],
              ]}
            />
          </div>
        </Section>
      </div>
      <Section title="Settings">
        <div className="card">
          <Facts rows={settings.map(({ key, title }) => [title, recipe[key] as string | number | undefined])} />
        </div>
      </Section>
    </div>
  )
}
