package hocon

import "slices"

// PluginName is the key that says which plugin a block configures.
const PluginName = "plugin_name"

// holdsPlugins reports whether keys lead to one of the sections whose blocks form a list.
func holdsPlugins(keys []string) bool {
	return len(keys) == 1 && (keys[0] == "source" || keys[0] == "transform" || keys[0] == "sink")
}

// listPlugins gives each section the JSON form: a list of objects with a plugin_name.
func listPlugins(root *Node) *Error {
	for i, section := range root.Children {
		if !holdsPlugins([]string{section.Key}) || section.Kind == Null {
			continue
		}
		const form = "write %s { PluginName { ... } }"
		if section.IsScalar() {
			return site{section.Position, section.Key}.errorf("must hold plugin blocks").Suggest(form, section.Key)
		}
		blocks := section.Children
		if section.Get(PluginName) != nil {
			blocks = []*Node{{Position: section.Position, Kind: Object, Children: section.Children}}
		}
		listed := *section
		listed.Kind = List
		listed.Children = nil
		for _, block := range blocks {
			named, ok := withPluginName(block)
			if !ok {
				return site{block.Position, section.Key}.errorf("expected a plugin's block, with its name").
					Suggest(form+", or in JSON give the object a %s", section.Key, PluginName)
			}
			listed.Children = append(listed.Children, named)
		}
		root.Children[i] = &listed
	}
	return nil
}

func withPluginName(block *Node) (*Node, bool) {
	name := block.Get(PluginName)
	lacksName := name == nil && block.Key == "" || name != nil && !name.IsScalar()
	if block.Kind != Object || lacksName {
		return nil, false
	}
	named := block.Without(PluginName)
	if name == nil {
		name = &Node{Position: block.Position, Kind: String, Key: PluginName, label: PluginName, Text: block.Key}
	} else {
		named.label = SafeName(name.Text)
	}
	named.Key = ""
	named.Children = slices.Insert(named.Children, 0, name)
	return named, true
}
