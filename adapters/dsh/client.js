// The settings form on dsh's Plugins page. It runs in the browser, and reaches jetd through settings.js.
window.__ModuleLoader__.load({
  id: 'dsh-jetd',
  factory(require) {
    const { createElement, useEffect, useState } = require('react')

    const ROUTE = 'api/jetd.settings'
    const NAMESPACE = 'jetd'
    // Each setting's English label, Chinese label, and choices or input attributes.
    const FIELDS = {
      provider: ['Provider protocol', '提供商协议', ['onboard', 'systemone', 'vercel', 'openai']],
      base_url: ['API address', 'API 地址', {}],
      model: ['Model', '模型', {}],
      api_key: ['API key', '密钥', { type: 'password', autoComplete: 'new-password' }],
      threshold: ['Threshold for tools and skills', 'Tool / Skill 开放阈值', { inputMode: 'decimal' }],
      strategy: ['Strategy', '策略', ['route-first', 'plan-first']],
      max_steps: ['Steps per turn (0: no limit)', '每轮最大步骤（0 为不限）', { inputMode: 'numeric' }],
      route_timeout_ms: ['Routing timeout (ms)', '路由超时（毫秒）', { inputMode: 'numeric' }],
      filter_timeout_ms: ['Filtering timeout (ms)', '过滤超时（毫秒）', { inputMode: 'numeric' }],
      on_failure: ['When scoring fails', '评分失败时', ['degrade', 'stop']],
      log_scores: ['Log scores in the terminal', '终端评分日志', ['true', 'false']],
    }
    const LABELS = {
      ...FIELDS,
      hint: ['These are the values in force. Clear a field to reset it.', '以下为当前生效的值。清空字段即可重置。'],
      removeKey: ['Remove the saved key', '删除已保存的密钥'],
      save: ['Save', '保存'],
      saved: ['Saved. New conversations use the new limits.', '已保存。新建对话后使用新的限制。'],
      notSaved: ['Nothing was saved.', '未保存任何设置。'],
    }
    const createDictionary = (index) =>
      Object.fromEntries(Object.entries(LABELS).map(([key, row]) => [key, row[index]]))

    const STYLES = {
      form: { display: 'grid', gap: 12, maxWidth: 640, fontSize: 14, color: 'var(--dsw-alias-label-primary)' },
      row: { display: 'grid', gridTemplateColumns: '240px minmax(0, 1fr) 80px', gap: 12, alignItems: 'center' },
      control: {
        padding: '6px 10px',
        font: 'inherit',
        color: 'inherit',
        background: 'var(--dsw-alias-bg-module-platform)',
        border: '1px solid var(--dsw-alias-border-l3)',
        borderRadius: 8,
      },
      secondary: { margin: 0, fontSize: 12, color: 'var(--dsw-alias-label-tertiary)' },
      error: { margin: 0, color: 'var(--dsw-alias-state-error-primary)' },
    }

    /** Resolves to the settings in force, after saving `edits` if they are given. */
    async function requestSettings(edits) {
      const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(edits) }
      const { settings, error } = await (await fetch(ROUTE, edits && post)).json()
      if (!settings) throw new Error(error)
      return settings
    }

    function SettingRow({ name, label, setting, edit, onEdit }) {
      const options = FIELDS[name][2]
      // The key itself is never sent to the browser: its value only says whether one is set.
      const isKey = name === 'api_key'
      const props = {
        name,
        style: STYLES.control,
        value: edit ?? (isKey ? '' : setting.value),
        onChange: ({ target }) => onEdit(isKey ? target.value || undefined : target.value),
      }
      const control = Array.isArray(options)
        ? createElement('select', props, ...options.map((value) => createElement('option', { value }, value)))
        : createElement('input', { ...props, ...options, placeholder: isKey ? setting.value : undefined })
      const source = createElement('span', { style: STYLES.secondary }, setting.source)
      return createElement('label', { style: STYLES.row }, label, control, source)
    }

    function SettingsForm({ t }) {
      const [settings, setSettings] = useState()
      const [edits, setEdits] = useState({})
      const [status, setStatus] = useState({})
      useEffect(() => {
        requestSettings().then(setSettings, ({ message }) => setStatus({ error: message }))
      }, [])

      async function saveEdits(event) {
        event.preventDefault()
        setStatus({ isSaving: true })
        try {
          setSettings(await requestSettings(edits))
          setEdits({})
          setStatus({ isSaved: true })
        } catch ({ message }) {
          setStatus({ error: `${t('notSaved')} ${message}` })
        }
      }
      function editField(name, value) {
        setEdits({ ...edits, [name]: value })
        setStatus({})
      }

      const alert = status.error && createElement('p', { role: 'alert', style: STYLES.error }, status.error)
      if (!settings) return alert ?? null
      const rows = Object.keys(FIELDS).map((name) =>
        createElement(SettingRow, {
          name,
          label: t(name),
          setting: settings[name],
          edit: edits[name],
          onEdit: (value) => editField(name, value),
        }),
      )
      const removeKey = createElement('input', {
        type: 'checkbox',
        checked: edits.api_key === '',
        onChange: ({ target }) => editField('api_key', target.checked ? '' : undefined),
      })
      const canSave = !status.isSaving && Object.values(edits).some((value) => value !== undefined)
      const buttonStyle = { ...STYLES.control, justifySelf: 'start', opacity: canSave ? 1 : 0.5 }
      return createElement(
        'form',
        { style: STYLES.form, onSubmit: saveEdits },
        createElement('p', { style: STYLES.secondary }, t('hint')),
        ...rows,
        settings.api_key.source === 'config.toml' && createElement('label', null, removeKey, ' ', t('removeKey')),
        createElement('button', { type: 'submit', disabled: !canSave, style: buttonStyle }, t('save')),
        status.isSaved && createElement('p', { role: 'status', style: STYLES.secondary }, t('saved')),
        alert,
      )
    }

    return {
      inject: ['slots', 'locale'],
      apply(ctx) {
        ctx.effect(() => ctx.locale.register(NAMESPACE, { en: createDictionary(0), zh: createDictionary(1) }))
        const entry = { name: 'plugins.bundle.config', key: 'dsh-jetd', locale: NAMESPACE }
        ctx.slots.inject(entry.name, () => ctx.slots.register(entry, SettingsForm))
      },
    }
  },
})
