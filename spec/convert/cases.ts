export const BINDINGS = {
  n: 3,
  zero: 0,
  blank: '',
  none: [],
  off: false,
  name: 'Order-API',
  hosts: ['b', 'a'],
  map: { z: 1, a: { x: 'deep' } },
  services: [{ name: 'web', port: 80, tls: 0 }, { name: 'job' }],
};

export const PARTIALS = {
  'in/partials/port.yaml.erb': 'port: <%= port %>\nextra: <%= locals[:extra] %>\nn2: <%= locals.fetch(:n, 7) %>\n',
  'in/partials/outer.yaml.erb': 'inner: <%= partial "inner" %>\n',
  'in/partials/inner.yaml.erb': '<%= defined?(secret) ? "seen" : "unseen" %>\n',
  'in/partials/loops.yml.erb':
    '<% [1].each do |i| %>\n- <%= tag %>\n<% [1].each do |j| %>\n- <%= tag %><%= n %>\n<% end %>\n<% end %>\n',
};

/** Each ERB sets `v`. Beside it is the value that Ruby's ERB gives, with the bindings and partials above. */
export const CASES: [erb: string, value: unknown][] = [
  ['v: [<% [zero, blank, none, off, map["gone"]].each do |x| %><%= x ? 1 : 0 %>,<% end %>]', [1, 1, 1, 0, 0]],
  ['v: [<%= zero || 1 %>, <%= off || 1 %>, <%= map["gone"] || "2" %>, <%= map.fetch("gone", 3) %>]', [0, 1, 2, 3]],
  [
    'v: [<%= map.dig("a", "x") %>, <%= hosts[-1] %>, <%= hosts.size %>, <%= map["gone"].nil? %>]',
    ['deep', 'a', 2, true],
  ],
  ['v: <%= "3" if n > 1 %>', 3],
  ['v: [<%= map.is_a?(Hash) %>, <%= map["gone"].is_a?(Array) %>, <%= map["gone"].to_s.empty? %>]', [true, false, true]],
  ['v: <%= "3" if off %>', null],
  ['v: "<%= n == 3 ? 2 : 1 %>"', '2'],
  ['v: <%= "#{name.downcase.tr("-", "_")}:#{current_sha[0..6]}" %>', 'order_api:0123456'],
  ['v: <%= name.gsub(/[^a-z]+/, ".") + name.sub(/^Order/, "") %>', '.rder.-API'],
  ['v: [<%= name =~ /^Order/ ? 1 : 0 %>, <%= name.end_with?("x") %>, <%= name.split("-").last %>]', [1, false, 'API']],
  ['v: [<%= n / 2 %>, <%= (n * 1.5).ceil %>, <%= [n, 5].max %>, <%= n - 1 %>]', [1, 5, 5, 2]],
  ["v: '<%= map.to_json %> <%= name.dump %>'", '{"z":1,"a":{"x":"deep"}} "Order-API"'],
  ['v: <%= map.merge("a" => { b: 1 }).to_json %>', { z: 1, a: { b: 1 } }],
  ['v: <%= map.deep_merge("a" => { b: 1 }).to_json %>', { z: 1, a: { x: 'deep', b: 1 } }],
  ['v: <%= Base64.encode64(name).gsub("\\n", "") %>', 'T3JkZXItQVBJ'],
  [
    'v: [<%= ENV["DAVIT_SPEC_COUNT"] %>, <%= ENV.fetch("DAVIT_SPEC_GONE", "x") %>, "<%= ENV["DAVIT_SPEC_GONE"] %>"]',
    [4, 'x', ''],
  ],
  ['# v: <%= map["gone"] %> <%= partial "inner" %>\nv: 1 # <%= map["gone"] %>', 1],
  ['v: {a: <%= n %>}', { a: 3 }],
  ["v: '${<%= n %>} {{x}} \\<%= n %> \\{{y}} <%%= z %>'", '${3} {{x}} \\3 \\{{y}} <%= z %>'],
  ['<%\n  if n > 1\n    size = "2"\n  else\n    size = "1Gi"\n  end\n%>\nv: <%= size %>', 2],
  [
    '<% a, b = 1, 2; a, b = b, a; c ||= 3; d = d || 4; n ||= 9 %>\nv: [<%= a %>, <%= b %>, <%= c %>, <%= d %>, <%= n %>]',
    [2, 1, 3, 4, 3],
  ],
  [
    '<% ports = %w(80); ports << "81" unless off %>\nv:\n<% ports.each_with_index do |port, i| -%>\n- [<%= port %>, <%= i %>]\n<% end -%>',
    [
      [80, 0],
      [81, 1],
    ],
  ],
  ['<% def label(text, end_ = "!"); text.upcase + end_; end %>\nv: <%= label(name) %>', 'ORDER-API!'],
  ['v:\n<% map.each do |key, value| %>\n  <%= key %>: <%= value.to_json %>\n<% end %>', BINDINGS.map],
  ['v:\n<% (1..n).each do |i| %>\n<% next if i == 2 %>\n- <%= i * n %>\n<% end %>', [3, 9]],
  [
    'v:\n<% services.each do |s| %>\n<% if s["tls"] && s["tls"] >= 0 %>\n- <%= s["name"] %>\n<% end %>\n<% end %>',
    ['web'],
  ],
  [
    '<% urls = hosts.map { |host| URI.parse("https://#{host}.test/") } %>\nv:\n<% urls.each do |url| %>\n- <%= url.host %>\n<% end %>',
    ['b.test', 'a.test'],
  ],
  ['v: [<%= hosts.map { |host| "\\"#{host}\\"" }.join(", ") %>]', ['b', 'a']],
  ['v:\n  <% if off %>\n  a: 1\n  <% elsif !off %>\n  a: 2\n  <% end %>\n  b: 3', { a: 2, b: 3 }],
  ['<% case n -%>\n<% when 1, 3 -%>\nv: odd\n<% else -%>\nv: even\n<% end -%>', 'odd'],
  ['v: |\n  top\n  <% hosts.each do |host| %>\n  <%= host %>\n  <% end %>', 'top\n\nb\n\na\n'],
  ['v: |\n  top\n  <%- hosts.each do |host| -%>\n  <%= host %>\n  <%- end -%>', 'top\nb\na\n'],
  ['v: |\n  top\n    <% if off %>\n    a\n    <% end %>\n  end', 'top\n  \nend\n'],
  ['v:\n  <% unless off -%>\na: 1\n<% end -%>', { a: 1 }],
  ['v: <%= partial "port", port: "80" %>', { port: 80, extra: null, n2: 7 }],
  ['v: |\n  <%= partial "port", port: 1, n: 2 %>', '{"port":1,"extra":null,"n2":2}\n'],
  ['v: <%= partial "outer", secret: 1 %>', { inner: 'unseen' }],
  ['v: <%= partial "loops", tag: "t" %>', ['t', 't3']],
  ['v: <%= Base64.strict_encode64(partial("inner")) %>', 'InVuc2VlbiI='],
];
