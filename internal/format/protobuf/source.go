package protobuf

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// builtin declares the types that a registry lets a schema import without a reference.
//
//go:embed builtin
var builtin embed.FS

// mainPath stands for the file that is compiled.
const mainPath = "<schema>"

// sources gives the compiler texts as a registry holds them, which is not always as protoc would take them.
type sources struct {
	main    string
	imports map[string]string

	mu sync.Mutex
	// entries are the messages that a text spells out as the entries of a map.
	entries map[protoreflect.FullName]bool
}

func (s *sources) text(path string) (string, bool) {
	if path == mainPath {
		return s.main, true
	}
	if text, given := s.imports[path]; given {
		return text, true
	}
	text, err := builtin.ReadFile("builtin/" + path)
	return string(text), err == nil
}

func (s *sources) FindFileByPath(path string) (protocompile.SearchResult, error) {
	text, found := s.text(path)
	if !found {
		return protocompile.SearchResult{}, fmt.Errorf("the import %.200q is not available", path)
	}
	handler := reporter.NewHandler(nil)
	file, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	s.findEntries(file)
	parsed, err := parser.ResultFromAST(file, true, handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	return protocompile.SearchResult{ParseResult: parsed}, dropCustomOptions(parsed.FileDescriptorProto())
}

func (s *sources) findEntries(file *ast.FileNode) {
	var scope protoreflect.FullName
	for _, declaration := range file.Decls {
		if named, isPackage := declaration.(*ast.PackageNode); isPackage {
			scope = protoreflect.FullName(named.Name.AsIdentifier())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, declaration := range file.Decls {
		if message, isMessage := declaration.(*ast.MessageNode); isMessage {
			s.findEntriesIn(message, scope)
		}
	}
}

// findEntriesIn takes out each map_entry option, which only a compiler may set, and notes its message.
func (s *sources) findEntriesIn(message *ast.MessageNode, scope protoreflect.FullName) {
	name := scope.Append(protoreflect.Name(message.Name.Val))
	var kept []ast.MessageElement
	for _, declaration := range message.Decls {
		switch node := declaration.(type) {
		case *ast.MessageNode:
			s.findEntriesIn(node, name)
		case *ast.OptionNode:
			if part := node.Name.Parts[0]; !part.IsExtension() && part.Name.AsIdentifier() == "map_entry" {
				s.entries[name] = node.Val.Value() == ast.Identifier("true")
				continue
			}
		}
		kept = append(kept, declaration)
	}
	message.Decls = kept
}

// isEntry also knows a map's entry that its text spells out.
func (s *sources) isEntry(message protoreflect.MessageDescriptor) bool {
	fields := message.Fields()
	isPair := fields.Len() == 2 && fields.Get(0).Number() == 1 && fields.Get(0).Message() == nil && !fields.Get(0).IsList()
	return message.IsMapEntry() || isPair && s.entries[message.FullName()]
}

// dropCustomOptions takes out options such as confluent.field_meta. They never change how a message is read, and
// Connect's converter registers them without their import.
func dropCustomOptions(file *descriptorpb.FileDescriptorProto) error {
	type options interface {
		GetUninterpretedOption() []*descriptorpb.UninterpretedOption
	}
	isCustom := func(option *descriptorpb.UninterpretedOption) bool { return option.GetName()[0].GetIsExtension() }
	return protorange.Range(file.ProtoReflect(), func(path protopath.Values) error {
		message, isMessage := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !isMessage {
			return nil
		}
		if holder, hasOptions := message.Interface().(options); hasOptions {
			kept := slices.DeleteFunc(holder.GetUninterpretedOption(), isCustom)
			message.Mutable(message.Descriptor().Fields().ByName("uninterpreted_option")).List().Truncate(len(kept))
		}
		return nil
	})
}
